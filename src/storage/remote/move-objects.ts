import { joinLocation } from "../../model/files/locations.ts";
import { assertDefined } from "../../util/assert.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { listRecursively } from "../list-recursively.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type Store } from "../store.ts";

/**
 * Moves a file or a folder in an object store, over whatever is at `to`. Nothing is removed until everything has been
 * copied, so a move that was interrupted can be made again.
 */
export async function moveObjects(store: Store, from: string, to: string): Promise<void> {
  const copier = assertDefined(store.objectCopier, "only an object store moves by copying");
  if ((await store.stat(from))?.kind === "file") {
    await copier.copyFile(from, to);
  } else {
    const names: string[] = [];
    for await (const { name, entry } of listRecursively(store, from)) if (entry.kind === "file") names.push(name);
    if (names.length === 0) await store.makeFolder(to);
    await mapConcurrently(names, MAX_CONCURRENT_STORE_REQUESTS, (name) =>
      copier.copyFile(joinLocation(from, name), joinLocation(to, name)),
    );
  }
  await store.remove(from);
}
