import type { JobDetails } from "../model/job-status.ts";
import { MAX_REPORTED_FAILURES, type JobSnapshot } from "../protocol/report.ts";
import { toAttemptInfo } from "../tracker/insight/attempt-info.ts";
import { listJobSettings } from "../tracker/insight/job-settings.ts";
import { computePartitionStats } from "../tracker/insight/partitions.ts";
import { toTimelineRow } from "../tracker/insight/timeline.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { attemptStateOf } from "../tracker/attempt-record.ts";
import { arrayIndexesOf } from "../model/spec-queries.ts";

/** Gathers what an HTML report shows of a local job. A job that ran in another process has no `record`. */
export function buildLocalSnapshot(details: JobDetails, record: JobRecord | undefined): JobSnapshot {
  const attempts = record?.allAttempts ?? [];
  return {
    details,
    timeline: attempts.map(toTimelineRow),
    indexes: record && (arrayIndexesOf(record.job.spec) ?? undefined),
    partitions: record ? computePartitionStats(record) : { bytes: [], records: [], hotKeys: [] },
    settings: record ? listJobSettings(record.job.spec, true) : [],
    failedAttempts: attempts
      .filter((attempt) => attemptStateOf(attempt) === "FAILED")
      .slice(0, MAX_REPORTED_FAILURES)
      .map(toAttemptInfo),
  };
}
