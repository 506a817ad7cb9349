// Checks whether a job's finished output is still as that job left it.

import { joinLocation, isRemoteLocation } from "../../model/files/locations.ts";
import type { OwnedOutput } from "../../model/spec.ts";
import { readOutputState } from "./recorded-output.ts";
import { SUCCESS_MARKER } from "../output-layout.ts";
import type { Store } from "../store.ts";

/**
 * Describes the damage in words that follow the output's path, or resolves to null if there is none. An output that
 * is not the input of another job may have gained files, and may lack a record, as the outputs of release 0.1.0 do.
 */
export async function describeOutputDamage(
  { path, jobs, successMarker }: OwnedOutput,
  store: Store,
  { isInput }: { isInput: boolean },
): Promise<string | null> {
  const state = await readOutputState(store, path, jobs);
  switch (state) {
    case "intact":
      return null;
    case "missing":
      return "has been removed";
    case "foreign":
      return jobs.length > 0 ? "has been replaced by another job's" : describeMissingMarker();
    case "unrecorded":
      return isInput ? "has been replaced by other files" : describeMissingMarker();
    case "changed":
      // On S3 and HDFS only the marker says which files a complete output has.
      if (!successMarker && isRemoteLocation(path)) return null;
      if (!(await store.inventory(path)).isComplete) return "has had files removed or changed";
      return isInput ? "has had files added" : null;
    default:
      return state satisfies never;
  }

  async function describeMissingMarker(): Promise<string | null> {
    const isMarked = !successMarker || (await store.stat(joinLocation(path, SUCCESS_MARKER))) !== null;
    return isMarked ? null : `has lost its ${SUCCESS_MARKER}`;
  }
}
