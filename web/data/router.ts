// The page's state is all in the URL, so that any view can be shared as a link. A report keeps it in the fragment.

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

/** Appends the parameters that have a value to a path. */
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

/** The current URL, with some of its parameters changed. */
export function currentUrlWith(changes: QueryParams): string {
  const { path, params } = route.get();
  return withQueryParams(path, { ...params, ...changes });
}

/** Changes filters and selections without adding an entry to the browser's history. */
export const setQueryParams = (changes: QueryParams): void => navigate(currentUrlWith(changes), { replace: true });

/** Accepts only a known value, since a URL may have been typed by hand. */
export const matchChoice = <T extends string>(value: string | undefined, choices: readonly T[]): T | undefined =>
  choices.find((choice) => choice === value);
