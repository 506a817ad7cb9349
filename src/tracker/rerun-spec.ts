import { outputPathOf, type JobSpec } from "../model/spec.ts";
import { withoutStoreCredentials } from "../model/store-access.ts";
import type { RerunSpec } from "../model/resubmission/rerun.ts";
import { expandIndexRanges, toIndexRanges } from "../model/array-indexes.ts";
import { arrayIndexesOf } from "../model/spec-queries.ts";
import type { JobRecord } from "./job-record.ts";

function withoutCredentials(spec: JobSpec): JobSpec {
  return withoutStoreCredentials(spec.kind === "java" ? { ...spec, credentials: { token: "" } } : spec);
}

/** Collects what a client needs to rerun a job, and to replay the maps whose indexes are in `maps`. */
export function buildRerunSpec(record: JobRecord, maps: number[]): RerunSpec {
  const { spec, user, nonce } = record.job;
  const indexes = arrayIndexesOf(spec);
  // An array resumes from its unfinished indexes, unless the finished ones wrote to an output that was then discarded.
  const isResumable = indexes !== null && (outputPathOf(spec) === null || record.isPublished);
  return {
    spec: withoutCredentials(spec),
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
