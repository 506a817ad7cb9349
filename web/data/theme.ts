import { cell, kept } from "./cell.ts";

type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (system.matches ? "dark" : "light");
const theme = cell<Theme>("light");

function apply(
  next = (["light", "dark"] as const).find((name) => name === kept.read("theme")) ?? systemTheme(),
): void {
  document.documentElement.dataset.theme = next;
  theme.set(next);
}

apply();
system.addEventListener("change", () => apply());

export const useTheme = theme.useValue;

/** Choosing the system's own theme means following the system again. */
export function switchTheme(): void {
  const next = theme.get() === "dark" ? "light" : "dark";
  kept.write("theme", next === systemTheme() ? null : next);
  apply(next);
}
