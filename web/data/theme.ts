import { createObservable, browserStorage } from "./observable.ts";

type Theme = "light" | "dark";

const prefersDarkQuery = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (prefersDarkQuery.matches ? "dark" : "light");
const theme = createObservable<Theme>("light");

function applyTheme(
  next = (["light", "dark"] as const).find((name) => name === browserStorage.read("theme")) ?? systemTheme(),
): void {
  document.documentElement.dataset.theme = next;
  theme.set(next);
}

applyTheme();
prefersDarkQuery.addEventListener("change", () => applyTheme());

export const useTheme = theme.useValue;

/**
 * Switches between light and dark. A switch to the system's theme clears the choice, so the page follows the system.
 */
export function toggleTheme(): void {
  const next = theme.get() === "dark" ? "light" : "dark";
  browserStorage.write("theme", next === systemTheme() ? null : next);
  applyTheme(next);
}
