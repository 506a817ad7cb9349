import { joinLocation } from "../model/files/locations.ts";
import type { StoreEntry, Store } from "./store.ts";

/**
 * Yields everything below a folder in order of name, each folder before its contents. Names are relative to `folder`.
 */
export async function* listRecursively(
  store: Store,
  folder: string,
  isSkipped: (name: string) => boolean = () => false,
  prefix = "",
): AsyncGenerator<{ name: string; entry: StoreEntry }> {
  for (const child of (await store.list(folder)).toSorted(compareByName)) {
    const name = prefix + child.name;
    if (isSkipped(name)) continue;
    const entry = child.entry ?? (await store.stat(joinLocation(folder, child.name)));
    if (!entry) continue;
    yield { name, entry };
    if (entry.kind === "folder") yield* listRecursively(store, entry.path, isSkipped, `${name}/`);
  }
}

export const compareByName = (a: { name: string }, b: { name: string }): number =>
  a.name < b.name ? -1 : Number(a.name > b.name);
