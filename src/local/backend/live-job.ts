import type { WaitOptions } from "../../client/backend/backend.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { MAX_REPORTED_FAILURES, type JobSnapshot } from "../../protocol/report.ts";
import { arrayIndexesOf } from "../../model/spec-queries.ts";
import { toAttemptInfo } from "../../tracker/insight/attempt-info.ts";
import { listJobSettings } from "../../tracker/insight/job-settings.ts";
import { computePartitionStats } from "../../tracker/insight/partitions.ts";
import { toTimelineRow } from "../../tracker/insight/timeline.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import { attemptStateOf } from "../../tracker/attempt-record.ts";
import { unlessAborted } from "../../util/deferred.ts";
import type { LocalCluster, LocalJobHandle } from "../cluster.ts";
import type { LocalHistory, SaveRecordOptions } from "../history/history.ts";
import { toLocalJobDetails } from "../history/local-job-record.ts";
import { LiveAttempts } from "./live-attempts.ts";

const PROGRESS_INTERVAL_MS = 100;
const KILL_POLL_MS = 250;

export interface LiveJobOptions extends SaveRecordOptions {
  cluster: LocalCluster;
  history: LocalHistory;
  onWarning: (text: string) => void;
  onStderr: (bytes: Uint8Array) => void;
}

/** A job, or a step of a pipeline, that runs in this process. Creating it starts it. */
export class LiveJob {
  readonly record: JobRecord;
  readonly attempts: LiveAttempts;
  /** Resolves once the job has ended and its end is in the history. */
  readonly ended: Promise<JobDetails>;
  readonly #handle: LocalJobHandle;
  readonly #keyText: string | null;

  constructor(
    record: JobRecord,
    { cluster, history, onWarning, onStderr, lock, key, sharesProcess }: LiveJobOptions,
  ) {
    const writer = history.createAttemptWriter(record.job);
    this.record = record;
    this.attempts = new LiveAttempts(record, cluster.stdoutSpool, writer);
    this.#keyText = key?.text ?? null;
    this.#handle = cluster.submit(
      record,
      (event) => {
        if (event.kind === "warning") onWarning(event.text);
        if (event.kind === "stderr" && record.job.spec.showStderr) onStderr(Buffer.from(event.bytes, "latin1"));
      },
      this.attempts,
    );
    const killIfRequested = () => {
      if (history.isKillRequested(record.job.id)) this.kill();
    };
    const killTimer = sharesProcess ? setInterval(killIfRequested, KILL_POLL_MS) : undefined;
    // A step's end is saved at once, whichever step the client is showing, in case the process is killed next.
    this.ended = this.#handle.result.then(() => {
      clearInterval(killTimer);
      this.attempts.jobEnded();
      const details = history.save(record, { lock, key, sharesProcess });
      history.makeRoomAfterLogs(writer.logFileBytes);
      return details;
    });
  }

  details(): JobDetails {
    // `toLocalJobDetails` is for stored records and never gives the state PREP, so the live state replaces its answer.
    return { ...toLocalJobDetails(this.record, this.#keyText), state: this.record.state };
  }

  async wait({ onProgress, signal }: WaitOptions): Promise<JobDetails> {
    const progressTimer = onProgress && setInterval(() => onProgress(this.details()), PROGRESS_INTERVAL_MS);
    try {
      const details = await (signal ? unlessAborted(this.ended, signal) : this.ended);
      onProgress?.(details);
      return details;
    } finally {
      clearInterval(progressTimer);
    }
  }

  /** Killing a pipeline kills its steps. Killing a job that has ended does nothing. */
  kill(): void {
    this.#handle.kill();
  }

  /** Gathers what an HTML report shows of the job. */
  snapshot(): JobSnapshot {
    const { spec } = this.record.job;
    const attempts = this.attempts.records;
    return {
      details: this.details(),
      timeline: attempts.map(toTimelineRow),
      indexes: arrayIndexesOf(spec) ?? undefined,
      partitions: computePartitionStats(this.record),
      settings: listJobSettings(spec, true),
      failedAttempts: attempts
        .filter((attempt) => attemptStateOf(attempt) === "FAILED")
        .slice(0, MAX_REPORTED_FAILURES)
        .map(toAttemptInfo),
    };
  }
}
