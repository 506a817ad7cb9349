// All that decides what is shown is in the address, so that it can be shared. A report has it after the #.

import { createObservable } from "./observable.ts";
import { embeddedReport } from "./embedded-report.ts";

export type QueryParams = Record<string, string | number | boolean | null | undefined>;

function readRoute() {
  const [path = "", query = ""] = (
    embeddedReport ? location.hash.slice(1) : location.pathname + location.search
  ).split(/\?(.*)/s);
  return {
    path: path || "/",
    params: Object.fromEntries(new URLSearchParams(query)) as Partial<Record<string, string>>,
  };
}

const route = createObservable(readRoute());
addEventListener("popstate", () => route.set(readRoute()));

export const useRoute = route.useValue;

/** Leaves out those that have no value. */
export function withQueryParams(path: string, params: QueryParams): string {
  const given = Object.entries(params).flatMap(([name, value]) =>
    value === null || value === undefined || value === "" ? [] : [[name, String(value)]],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

export const hrefOf = (to: string): string => (embeddedReport ? `#${to}` : to);

export function navigate(to: string, { replace = false } = {}): void {
  const isNewView = to.split("?")[0] !== route.get().path;
  history[replace ? "replaceState" : "pushState"](null, "", hrefOf(to));
  route.set(readRoute());
  if (!isNewView) return;
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** The address as it is now, with some of its parameters changed. */
export function currentUrlWith(changes: QueryParams): string {
  const { path, params } = route.get();
  return withQueryParams(path, { ...params, ...changes });
}

/** For filters and selections, which are no steps for the Back button. */
export const setQueryParams = (changes: QueryParams): void => navigate(currentUrlWith(changes), { replace: true });

/** An address may have been typed, so only known values count. */
export const matchChoice = <T extends string>(value: string | undefined, choices: readonly T[]): T | undefined =>
  choices.find((choice) => choice === value);
