import { childOf } from "../model/locations.ts";
import type { Entry, Store } from "./store.ts";

/** All that is below a folder, in order of name, each folder before what it holds. A name starts from `folder`. */
export async function* entriesBelow(
  store: Store,
  folder: string,
  isSkipped: (name: string) => boolean = () => false,
  prefix = "",
): AsyncGenerator<{ name: string; entry: Entry }> {
  for (const child of (await store.list(folder)).toSorted(byName)) {
    const name = prefix + child.name;
    const entry = isSkipped(name) ? null : (child.entry ?? (await store.stat(childOf(folder, child.name))));
    if (!entry) continue;
    yield { name, entry };
    if (entry.kind === "folder") yield* entriesBelow(store, entry.path, isSkipped, `${name}/`);
  }
}

export const byName = (a: { name: string }, b: { name: string }): number =>
  a.name < b.name ? -1 : Number(a.name > b.name);
