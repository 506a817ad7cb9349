// All that decides what is shown is in the address, so that it can be shared. A report has it after the #.

import { cell } from "./cell.ts";
import { report } from "./report.ts";

export type Params = Record<string, string | number | boolean | null | undefined>;

function read() {
  const [path = "", query = ""] = (report ? location.hash.slice(1) : location.pathname + location.search).split(
    /\?(.*)/s,
  );
  return {
    path: path || "/",
    params: Object.fromEntries(new URLSearchParams(query)) as Partial<Record<string, string>>,
  };
}

const address = cell(read());
addEventListener("popstate", () => address.set(read()));

export const useAddress = address.useValue;

/** Leaves out those that have no value. */
export function withParams(path: string, params: Params): string {
  const given = Object.entries(params).flatMap(([name, value]) =>
    value === null || value === undefined || value === "" ? [] : [[name, String(value)]],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

export const hrefOf = (to: string): string => (report ? `#${to}` : to);

export function go(to: string, { replace = false } = {}): void {
  const isNewView = to.split("?")[0] !== address.get().path;
  history[replace ? "replaceState" : "pushState"](null, "", hrefOf(to));
  address.set(read());
  if (!isNewView) return;
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** The address as it is now, with some of its parameters changed. */
export function here(changes: Params): string {
  const { path, params } = address.get();
  return withParams(path, { ...params, ...changes });
}

/** For filters and selections, which are no steps for the Back button. */
export const setParams = (changes: Params): void => go(here(changes), { replace: true });

/** An address may have been typed, so only known values count. */
export const oneOf = <T extends string>(value: string | undefined, choices: readonly T[]): T | undefined =>
  choices.find((choice) => choice === value);
