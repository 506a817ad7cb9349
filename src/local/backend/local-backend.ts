import type { AttemptSource } from "../../client/backend/attempt-source.ts";
import type {
  AcceptedJob,
  Backend,
  BackendSubmitOptions,
  SubmitOptions,
  WaitOptions,
} from "../../client/backend/backend.ts";
import { howdahError } from "../../model/errors.ts";
import type { JobState, JobDetails, JobSummary } from "../../model/job-status.ts";
import type { RerunSpec } from "../../model/resubmission/rerun.ts";
import { arrayIndexesOf } from "../../model/spec-queries.ts";
import type { IndexRange, JobSpec, OwnedOutput, ShippedFile } from "../../model/spec.ts";
import type { JobFilter, JobIdReservation, Reason } from "../../protocol/api.ts";
import type { JobSnapshot } from "../../protocol/report.ts";
import { formatPlural } from "../../util/text.ts";
import { checkLocalDuplicate, prepareSubmission, startIfAdmitted, type StartedSubmission } from "./admission.ts";
import { LocalHistory } from "../history/history.ts";
import { resolveIdempotencyKey } from "../history/key-decision.ts";
import { rebuildMapWork } from "../history/map-work.ts";
import { LocalClusterPool } from "./cluster-pool.ts";
import type { LiveJob } from "./live-job.ts";

const MAX_ADMISSION_ROUNDS = 100;

/**
 * Runs jobs in this process. A question about a job that this backend has started is answered from memory, and one
 * about any other job from the user's local history.
 */
export class LocalBackend implements Backend {
  readonly supportsDependencies = false;
  readonly dryRunMessage = "This job would run locally. Nothing was run.";
  readonly #history: LocalHistory;
  readonly #clusters = new LocalClusterPool();
  readonly #liveJobs = new Map<string, LiveJob>();

  /** `onWarning` hears of jobs whose attempts and logs were not all recorded. */
  constructor(onWarning: (text: string) => void) {
    this.#history = new LocalHistory(onWarning);
  }

  async reserveJobId(): Promise<JobIdReservation> {
    return { id: this.#history.reserveJobId(), proof: "" };
  }

  releaseJobId({ id }: JobIdReservation): void {
    this.#history.releaseJobId(id);
  }

  async submit(original: JobSpec, options: BackendSubmitOptions): Promise<AcceptedJob> {
    const { spec, key } = await prepareSubmission(original, options);
    // A round ends without a result only if another process has just taken the key or rerun its job.
    for (let round = 0; round < MAX_ADMISSION_ROUNDS; round++) {
      const decision = await resolveIdempotencyKey(spec, key, this.#history);
      if (decision.kind === "duplicate") {
        await checkLocalDuplicate(spec, decision, this.#history, options);
        const job = decision.latest;
        return { job, isDuplicate: true, description: job.id, runsIn: "anotherProcess", release: async () => {} };
      }
      const started = await startIfAdmitted(
        decision,
        key,
        { history: this.#history, clusters: this.#clusters },
        options,
      );
      if (started) return this.#accept(started);
    }
    throw howdahError(
      "CONFLICT",
      "Other commands kept replacing the key's job.",
      "Run this one again when they have ended.",
    );
  }

  async check(original: JobSpec, options: SubmitOptions): Promise<JobSummary | null> {
    const { spec, key } = await prepareSubmission(original, options);
    const decision = await resolveIdempotencyKey(spec, key, this.#history);
    if (decision.kind !== "duplicate") return null;
    await checkLocalDuplicate(spec, decision, this.#history, options);
    return decision.latest;
  }

  async list(filter: JobFilter): Promise<JobSummary[]> {
    return this.#history.list(filter);
  }

  async get(job: string): Promise<JobDetails> {
    return this.#liveJobs.get(job)?.details() ?? this.#history.get(job);
  }

  /** The history has no progress, so `onProgress` is called only for a job of this process. */
  wait(job: string, options: WaitOptions = {}): Promise<JobDetails> {
    return this.#liveJobs.get(job)?.wait(options) ?? this.#history.wait(job, options.signal);
  }

  async kill(job: string, { waitMs = 0 }: { waitMs?: number } = {}): Promise<JobState> {
    const live = this.#liveJobs.get(job);
    if (live) live.kill();
    else this.#history.requestKill(job);
    // The wait rejects when its time is up, and the caller then gets the state that the job has reached.
    if (waitMs > 0) await this.wait(job, { signal: AbortSignal.timeout(waitMs) }).catch(() => {});
    const { state } = await this.get(job);
    return state;
  }

  /** A local job has the machine to itself, so nothing holds it up. */
  async why(): Promise<Reason[]> {
    return [];
  }

  async indexes(job: string): Promise<IndexRange[] | null> {
    const { recipe } = this.#history.getRecord(job);
    return recipe && arrayIndexesOf(recipe.spec);
  }

  /** The history keeps no timelines, so the snapshot of another process's job has only its details. */
  async snapshots(job: string): Promise<JobSnapshot[]> {
    const live = this.#liveJobs.get(job);
    if (!live) {
      const partitions = { bytes: [], records: [], hotKeys: [] };
      return [{ details: this.#history.get(job), timeline: [], partitions, settings: [], failedAttempts: [] }];
    }
    const liveSteps = live.details().steps.flatMap((step) => this.#liveJobs.get(step.job) ?? []);
    return [live, ...liveSteps].map((each) => each.snapshot());
  }

  attemptsOf(job: string): AttemptSource {
    return this.#liveJobs.get(job)?.attempts ?? this.#history.attemptsOf(job);
  }

  async deleteLogs(job: string): Promise<number> {
    return this.#history.deleteLogs(job);
  }

  async rerunSpec(job: string, map?: number): Promise<RerunSpec> {
    const rerunSpec = await this.#history.rerunSpec(job);
    if (map === undefined || rerunSpec.works[map]) return rerunSpec;
    const work = await rebuildMapWork(rerunSpec, this.#history.attemptsOf(job), map);
    return work ? { ...rerunSpec, works: { [map]: work } } : rerunSpec;
  }

  outputOf(job: string): OwnedOutput | null {
    return this.#history.outputOf(job);
  }

  async restoreShippedFile(job: string, { staged: _staged, ...file }: ShippedFile): Promise<ShippedFile | null> {
    const source = this.#history.findRetainedFile(job, file.name);
    return source === undefined ? null : { ...file, source };
  }

  #accept({ lease, job, steps }: StartedSubmission): AcceptedJob {
    const liveJobs = [...steps, job];
    for (const each of liveJobs) this.#liveJobs.set(each.record.job.id, each);
    const details = job.details();
    return {
      job: details,
      isDuplicate: false,
      description: `${details.id} (${details.name}) locally, on ${formatPlural(lease.cluster.slots, "slot")}`,
      runsIn: "thisProcess",
      async release() {
        try {
          job.kill();
          await Promise.all(liveJobs.map(({ ended }) => ended));
        } finally {
          await lease.release();
        }
      },
    };
  }
}
