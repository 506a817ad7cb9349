// Checks and removes the output of known jobs. `jobs` holds the nonces of a job and of its reruns.

import { mapAtOnce } from "../util/deferred.ts";
import { childOf } from "../model/locations.ts";
import { isHiddenName } from "./globs.ts";
import { foldersOf } from "./inventory.ts";
import { REQUESTS_AT_ONCE } from "./remote/pending-files.ts";
import { SUCCESS_MARKER, userFilesIn } from "./replaceable.ts";
import type { Store } from "./store.ts";

export type OutputState =
  /** Complete, unchanged, and with no other file that a job would read. */
  | "intact"
  | "missing"
  /** It has files and no record, as the outputs of Hadoop and of the first release do. */
  | "unrecorded"
  /** The record names another job. */
  | "foreign"
  /** It is these jobs', but it is unfinished, or a file was removed, edited or added. */
  | "changed";

export async function stateOfOutput(store: Store, output: string, jobs: string[]): Promise<OutputState> {
  if ((await store.stat(output))?.kind !== "folder") return "missing";
  const found = await store.inventory(output);
  if (found.owner === null) return found.files.length === 0 ? "missing" : "unrecorded";
  if (!jobs.includes(found.owner)) return "foreign";
  const hasOtherInput = userFilesIn(found).some((name) => !name.split("/").some(isHiddenName));
  return found.isComplete && !hasOtherInput ? "intact" : "changed";
}

/**
 * Removes the unchanged files of these jobs but those that it `spares`, and the folders that this empties. It can be
 * run again. Resolves to the names of the files that stay.
 */
export async function removeOutput(
  store: Store,
  output: string,
  jobs: string[],
  spares: (name: string) => boolean = () => false,
): Promise<string[]> {
  if ((await store.stat(output))?.kind !== "folder") return [];
  const found = await store.inventory(output);
  const names = found.files.map(({ name }) => name);
  if (found.owner === null || !jobs.includes(found.owner)) return names;
  const userFiles = new Set(userFilesIn(found));
  const stays = (name: string) => userFiles.has(name) || spares(name);
  const remove = (name: string) => store.remove(childOf(output, name));
  const removed = names.filter((name) => !stays(name));
  if (removed.includes(SUCCESS_MARKER)) await remove(SUCCESS_MARKER);
  await mapAtOnce(removed, REQUESTS_AT_ONCE, remove);
  const needed = new Set(names.filter(stays).flatMap(foldersOf));
  for (const folder of found.folders.toReversed())
    if (!needed.has(folder)) await store.removeIfEmpty(childOf(output, folder));
  // The record is what protects a user's file that has a part's name.
  if (found.recordFile !== null && userFiles.size === 0) await remove(found.recordFile);
  await store.removeIfEmpty(output);
  return names.filter(stays);
}
