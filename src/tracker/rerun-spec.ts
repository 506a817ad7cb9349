import { outputPathOf } from "../model/spec.ts";
import { withoutStoreCredentials } from "../model/files/store-access.ts";
import type { RerunSpec } from "../protocol/api.ts";
import { expandIndexRanges, toIndexRanges } from "../model/array-indexes.ts";
import { arrayIndexesOf } from "../model/spec-queries.ts";
import type { JobRecord } from "./job-record.ts";

/** With the work of those of its maps that are named. */
export function buildRerunSpec(record: JobRecord, maps: number[]): RerunSpec {
  const { spec, user, nonce } = record.job;
  const indexes = arrayIndexesOf(spec);
  // What an array wrote for its output is lost unless that was published, but its other effects stand.
  const isResumable = indexes !== null && (outputPathOf(spec) === null || record.isPublished);
  return {
    spec: withoutStoreCredentials(spec),
    nonce,
    isRecorded: record.isRecorded,
    user,
    state: record.state,
    unfinished: isResumable
      ? toIndexRanges(expandIndexRanges(indexes).filter((_, task) => !record.hasWon("map", task)))
      : null,
    works: Object.fromEntries(maps.map((index) => [index, record.buildWork({ kind: "map", index })])),
  };
}
