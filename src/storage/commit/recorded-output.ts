// Checks and removes the output of known jobs. `jobs` holds the nonces (unique ids) of a job and of its reruns.

import { mapConcurrently } from "../../util/concurrency.ts";
import { joinLocation } from "../../model/files/locations.ts";
import { isHiddenName, SUCCESS_MARKER } from "../output-layout.ts";
import { parentFoldersOf } from "../output-inventory.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type Store } from "../store.ts";
import { findUserFiles } from "./overwrite-rules.ts";

export type OutputState =
  /** Complete, unchanged, and with no other file that a job would read. */
  | "intact"
  | "missing"
  /** The folder has files and no record, as the outputs of Hadoop and of release 0.1.0 do. */
  | "unrecorded"
  /** The record names another job. */
  | "foreign"
  /** The record names these jobs, but the output is unfinished, or a file was removed, edited or added. */
  | "changed";

export async function readOutputState(store: Store, output: string, jobs: string[]): Promise<OutputState> {
  if ((await store.stat(output))?.kind !== "folder") return "missing";
  const inventory = await store.inventory(output);
  if (inventory.owner === null) return inventory.files.length === 0 ? "missing" : "unrecorded";
  if (!jobs.includes(inventory.owner)) return "foreign";
  const hasOtherInput = findUserFiles(inventory).some((name) => !name.split("/").some(isHiddenName));
  return inventory.isComplete && !hasOtherInput ? "intact" : "changed";
}

/**
 * Removes the unchanged files that these jobs wrote, except where `shouldKeep` says otherwise, and then the empty
 * folders. The function is idempotent, and resolves to the names of the files that remain.
 */
export async function removeRecordedOutput(
  store: Store,
  output: string,
  jobs: string[],
  shouldKeep: (name: string) => boolean = () => false,
): Promise<string[]> {
  if ((await store.stat(output))?.kind !== "folder") return [];
  const inventory = await store.inventory(output);
  const names = inventory.files.map(({ name }) => name);
  if (inventory.owner === null || !jobs.includes(inventory.owner)) return names;
  const userFiles = new Set(findUserFiles(inventory));
  const isKept = (name: string) => userFiles.has(name) || shouldKeep(name);
  const remove = (name: string) => store.remove(joinLocation(output, name));
  const removed = names.filter((name) => !isKept(name));
  if (removed.includes(SUCCESS_MARKER)) await remove(SUCCESS_MARKER);
  await mapConcurrently(removed, MAX_CONCURRENT_STORE_REQUESTS, remove);
  const needed = new Set(names.filter(isKept).flatMap(parentFoldersOf));
  for (const folder of inventory.folders.toReversed())
    if (!needed.has(folder)) await store.removeIfEmpty(joinLocation(output, folder));
  // The record stays while a user's file does. Without it, a file that is named like a part would pass for a job's.
  if (inventory.recordFile !== null && userFiles.size === 0) await remove(inventory.recordFile);
  await store.removeIfEmpty(output);
  return names.filter(isKept);
}
