import { withoutSecrets } from "../model/access.ts";
import type { Recipe } from "../protocol/api.ts";
import { allIndexes, rangesOf } from "../model/indexes.ts";
import type { JobRecord } from "./job-record.ts";

/** With the work of those of its maps that are named. */
export function recipeOf(record: JobRecord, maps: number[]): Recipe {
  const { spec, user, nonce } = record.job;
  // What an array wrote for its output is lost unless that was published, but its other effects stand.
  const isResumable =
    spec.kind === "command" && spec.indexes !== null && (spec.output === null || record.isPublished);
  return {
    spec: withoutSecrets(spec),
    nonce,
    isRecorded: record.isRecorded,
    user,
    state: record.state,
    unfinished: isResumable
      ? rangesOf(allIndexes(spec.indexes!).filter((_, task) => !record.hasWon("map", task)))
      : null,
    works: Object.fromEntries(maps.map((index) => [index, record.workFor({ kind: "map", index })])),
  };
}
