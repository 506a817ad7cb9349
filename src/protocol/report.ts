// The data that `--report` embeds in its HTML file, beside the web page that shows it.

import type { JobId } from "../model/ids.ts";
import type { JobDetails } from "../model/job-status.ts";
import type { IndexRange } from "../model/spec.ts";
import type { AttemptInfo } from "./api.ts";
import type { TimelineRow } from "./monitoring.ts";
import type { JobSetting, PartitionStats } from "./schemas/monitoring.ts";

/** For each job, a report keeps the messages and stderr of this many failed attempts. */
export const MAX_REPORTED_FAILURES = 200;

/** Everything that the web page shows about one job. */
export interface JobSnapshot {
  details: JobDetails;
  timeline: TimelineRow[];
  indexes?: IndexRange[];
  partitions: PartitionStats;
  settings: JobSetting[];
  /** The earliest attempts that failed, up to `MAX_REPORTED_FAILURES`. */
  failedAttempts: AttemptInfo[];
}

export interface JobReport {
  version: 1;
  writtenAtMs: number;
  job: JobId;
  /** The job and, for a pipeline, its steps. */
  snapshots: JobSnapshot[];
}
