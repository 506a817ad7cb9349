import { COUNTER, Counters } from "../model/counters.ts";
import type { Failure, InternalFailure } from "../model/errors.ts";
import { taskIndexOf, isMapOrReduce } from "../model/ids.ts";
import { formatIndexes, arrayIndexOfTask } from "../model/array-indexes.ts";
import type { MapCompletionEvent } from "../model/attempts/map-output-registry.ts";
import { getRedactor } from "../model/secrets/redactor.ts";
import { predecessorJobOf } from "../model/resubmission/rerun.ts";
import type { SourceVersions } from "../model/files/source-versions.ts";
import type { Priority } from "../model/spec.ts";
import {
  isFinalState,
  type FinalJobState,
  type JobEvent,
  type JobResult,
  type JobState,
  type JobStatus,
  type JobDetails,
  type JobSummary,
} from "../model/job-status.ts";
import { formatPlural } from "../util/text.ts";
import {
  totalSplitBytes,
  type AttemptOutcome,
  type SubmittedJob,
  type PlanLayout,
  type AttemptProgress,
  type InputSplit,
  type WinningAttempt,
  type TaskWork,
  type TaskResult,
} from "../model/attempts/task-work.ts";
import { traitsOf, isDataJob } from "../model/job-kinds.ts";
import { countDeclaredTasks, arrayIndexesOf } from "../model/spec-queries.ts";
import type { ScheduledAttempt, ScheduledAttemptState } from "../scheduler/protocol.ts";
import { assert, assertDefined } from "../util/assert.ts";
import { CommitGrants } from "./commit-grants.ts";
import { describeTask } from "./describe-task.ts";
import { FailureGroups } from "./failure-groups.ts";
import { JobGuards } from "./job-guards.ts";
import type { AttemptRecord } from "./attempt-record.ts";
import { OutputSchemaInference } from "./output-schema.ts";
import { PartitionForecast } from "./partition-forecast.ts";
import { PhaseProgressTotals } from "./phase-progress.ts";

const MAX_WARNINGS = 20;

/** The part of a job's state that is stored, because it cannot be derived from the job's attempts. */
export interface PersistedJobState {
  priority: Priority;
  /** The state in which the job will end, once it is being stopped. */
  stoppingAs: FinalJobState | null;
  killedBy: string | null;
  /** Why the job failed, if no single attempt is the cause. */
  cause: Failure | null;
  warnings: string[];
  /** How many task completion events the job has had, which numbers the next one. */
  completionEvents: number;
  /** The versions of the job's shipped URLs, once a worker has fetched them. */
  sourceVersions?: SourceVersions;
}

const resultOf = ({ outcome }: AttemptRecord) => (outcome?.kind === "succeeded" ? outcome.result : {});

/** A live job's plan, progress, counters and results: everything about it that the scheduler does not need. */
export class JobRecord {
  readonly job: SubmittedJob;
  readonly persisted: PersistedJobState;
  /** The attempts that have been launched and have not ended. */
  readonly attempts = new Set<AttemptRecord>();
  readonly guards: JobGuards;
  readonly forecast = new PartitionForecast();
  readonly commitGrants = new CommitGrants();
  /** What the reduces need to know about the maps' output, in order. */
  readonly mapOutputEvents: MapCompletionEvent[] = [];
  /** The splits that each map reads. */
  plan: InputSplit[][] = [];
  /** Whether a commit has published the job's output. */
  isPublished = false;
  /** Whether the published output has an output record. */
  isRecorded: boolean | undefined;
  #layout: PlanLayout | undefined;
  /** The indexes of the maps that failed and will not be tried again. */
  readonly #abandonedMaps: number[] = [];
  state: JobState = "PREP";
  launches = 0;
  startedAt: number | null = null;
  finishedAt: number | null = null;
  /** The listener for the job's events. Events from before it was set are not replayed. */
  emit: (event: JobEvent) => void = () => {};
  readonly #phaseProgress = { map: new PhaseProgressTotals(), reduce: new PhaseProgressTotals() };
  /** The attempt whose result counts, by task index. The arrays are sparse. */
  readonly #winningAttempts: Record<"map" | "reduce", (AttemptRecord | undefined)[]> = { map: [], reduce: [] };
  readonly #failures = new FailureGroups();
  readonly #counters = new Counters();
  readonly #outputSchema = new OutputSchemaInference();
  #hasBegunCommit = false;
  #taskStatus = "";

  constructor(job: SubmittedJob, persisted?: PersistedJobState) {
    this.job = job;
    this.guards = new JobGuards(job.spec, this.#counters, this.#phaseProgress.map, this.forecast);
    this.persisted = persisted ?? {
      priority: job.spec.priority,
      stoppingAs: null,
      killedBy: null,
      cause: null,
      warnings: [],
      completionEvents: 0,
    };
    // A job with maps and reduces learns the number of its tasks from its plan.
    if (traitsOf(job.spec).hasOwnTasks && !isDataJob(job.spec))
      this.#setTaskCounts(countDeclaredTasks(job.spec), 0, 0);
  }

  get reduces(): number {
    const { spec } = this.job;
    return this.#layout?.reduces ?? (isDataJob(spec) ? (spec.reduces ?? 0) : 0);
  }

  /** The kind of task that writes the part files. */
  get #outputTaskKind(): "map" | "reduce" {
    return this.reduces > 0 ? "reduce" : "map";
  }

  /** Replays the stored attempts after a restart. They must be in order of launch. */
  recoverAttempts(attempts: AttemptRecord[]): void {
    for (const attempt of attempts) {
      this.attemptStarted(attempt);
      if (attempt.finishedAt !== null) this.attemptEnded(attempt);
    }
  }

  /** Builds what a runner needs, besides the spec, to run a task. */
  buildWork({
    kind,
    index,
    isSpeculative,
  }: Pick<ScheduledAttempt, "kind" | "index"> & { isSpeculative?: boolean }): TaskWork {
    const maps = this.plan.length;
    const isWhole = !traitsOf(this.job.spec).publishesPartialOutput || this.#abandonedMaps.length === 0;
    const inference = kind === this.#outputTaskKind ? this.#outputSchema.inference : undefined;
    switch (kind) {
      case "plan":
        return { kind };
      case "map":
        return isDataJob(this.job.spec)
          ? { kind, index, maps, splits: this.plan[index]!, layout: this.#layout, inference, isSpeculative }
          : { kind: "command", index };
      case "reduce":
        return { kind, index, maps, inference, isSpeculative };
      case "commit":
        return {
          kind,
          winners: this.#filesToCommit(),
          isWhole,
          isRepeated: this.commitGrants.hasGrantedJobCommit,
          staleCommits: this.commitGrants.listStaleCommits(),
        };
      case "abort":
        return {
          kind,
          winners: this.#hasBegunCommit ? this.#filesToCommit() : null,
          isWhole,
          isKilled: this.persisted.stoppingAs === "KILLED",
        };
    }
  }

  /** Decides how an attempt's reported outcome counts. A success that breaks a limit of the whole job is a failure. */
  reviewOutcome(
    attempt: AttemptRecord,
    reported: AttemptOutcome,
  ): { outcome: AttemptOutcome; staleTasks: number[] } {
    const failWith = (failure: Failure) => {
      const stderr = failure.stderr || this.progressOf(attempt)?.stderrTail || undefined;
      return { outcome: { kind: "failed", failure: { ...failure, stderr } } as const, staleTasks: [] };
    };
    if (reported.kind === "failed") return failWith(reported.failure);
    if (reported.kind === "killed" || attempt.state !== "running") return { outcome: reported, staleTasks: [] };
    const review =
      this.guards.checkCounterLimits(reported.result) ?? this.#findStaleTasks(attempt, reported.result);
    return Array.isArray(review) ? { outcome: reported, staleTasks: review } : failWith(review);
  }

  /**
   * For the last task to succeed, returns the tasks whose part files have outdated columns, or why the job must fail.
   */
  #findStaleTasks({ kind, index }: ScheduledAttempt, { inferred }: TaskResult): number[] | Failure {
    if (kind !== this.#outputTaskKind || !inferred) return [];
    this.#outputSchema.add(inferred);
    if (this.#phaseProgress[kind].tasksToWin > 1) return [];
    const results = Array.from(this.#winningAttempts[kind], (win) => win && resultOf(win).inferred);
    results[index] = inferred;
    const review = this.#outputSchema.findStaleTasks(results);
    if (Array.isArray(review) && review.length > 0)
      this.warn(
        `${formatPlural(review.length, "task")} must run again, so that all parts have the same columns. An output with \`columns\` never needs that.`,
      );
    return review;
  }

  hasWon(side: "map" | "reduce", index: number): boolean {
    return this.#winningAttempts[side][index] !== undefined;
  }

  winningAttempts(): AttemptRecord[] {
    return [...this.#winningAttempts.map, ...this.#winningAttempts.reduce].filter((win) => win !== undefined);
  }

  attemptStarted(attempt: AttemptRecord): void {
    const { id, kind, index } = attempt;
    this.attempts.add(attempt);
    this.launches++;
    if (attempt.hasCommitGrant) this.commitGrants.add(attempt);
    this.#hasBegunCommit ||= kind === "commit";
    if (attempt.locality) this.#counters.add(COUNTER[`${attempt.locality}Maps`], 1);
    if (attempt.isSpeculative)
      this.#counters.add(kind === "map" ? COUNTER.speculativeMaps : COUNTER.speculativeReduces, 1);
    if (isMapOrReduce(kind)) {
      this.#phaseProgress[kind].start(id, index, this.#inputBytesOf(attempt));
      this.#counters.add(kind === "map" ? COUNTER.launchedMaps : COUNTER.launchedReduces, 1);
      if (this.startedAt === null) this.emit({ kind: "started" });
      this.startedAt ??= attempt.startedAt;
      this.state = "RUNNING";
    }
    this.emit({ kind: "attemptStarted", attempt: id, task: kind, index });
  }

  attemptProgressed({ id, kind }: ScheduledAttempt, progress: AttemptProgress): void {
    if (isMapOrReduce(kind)) this.#phaseProgress[kind].update(id, progress);
    this.#taskStatus = progress.status || this.#taskStatus;
  }

  /** The status line of a running attempt. */
  statusOf(attempt: ScheduledAttempt): string {
    const progress = this.progressOf(attempt);
    return progress?.waitsFor ?? progress?.status ?? "";
  }

  progressOf({ id, kind }: ScheduledAttempt): AttemptProgress | undefined {
    return isMapOrReduce(kind) ? this.#phaseProgress[kind].progressOf(id) : undefined;
  }

  /** Call once the attempt has its outcome and its final state. */
  attemptEnded(attempt: AttemptRecord): void {
    const { id, kind, index, outcome, state } = attempt;
    assert(this.attempts.has(attempt), "an attempt ends once, after it has started");
    this.attempts.delete(attempt);
    if (isMapOrReduce(kind)) this.#phaseProgress[kind].stop(id);
    // Java drivers read these counters. The counters of other jobs do not vary with time.
    if (isMapOrReduce(kind) && this.job.spec.kind === "java" && attempt.finishedAt !== null)
      this.#counters.add(COUNTER[`${kind}Ms`], Math.max(Math.round(attempt.finishedAt - attempt.startedAt), 0));
    if (isMapOrReduce(kind) && state === "killed")
      this.#counters.add(kind === "map" ? COUNTER.killedMaps : COUNTER.killedReduces, 1);
    if (outcome?.kind === "failed") this.#recordFailure(attempt, outcome.failure);
    this.guards.recordMapOutputLoss(attempt, state);
    // An obsolete attempt's columns still count: later tasks were given them, and reported only their own additions.
    if (state === "won" || state === "obsolete") this.#outputSchema.add(resultOf(attempt).inferred ?? {});
    if (state === "won") this.#acceptResult(attempt);
    else if (state === "abandoned") this.#abandon(attempt);
    if (state === "won" || state === "abandoned") this.emit({ kind: "taskEnded", attempt: id, task: kind, index });
  }

  /** Takes back the result of a task that had succeeded, and returns the attempt that produced it. */
  retract({ id, kind, index }: ScheduledAttempt, state: ScheduledAttemptState): AttemptRecord {
    assert(isMapOrReduce(kind), "a lifecycle task's result is never taken back");
    const win = this.#winningAttempts[kind][index];
    assert(win?.id === id, "only a task's winner is taken back");
    const { counters = [] } = resultOf(win);
    this.#winningAttempts[kind][index] = undefined;
    this.guards.recordMapOutputLoss(win, state);
    this.forecast.add(resultOf(win), -1);
    if (kind === "map") this.#addMapOutputEvent({ index, state: "lost" });
    this.#counters.subtractAll(counters);
    this.#phaseProgress[kind].finish("won", index, this.#inputBytesOf(win), -1);
    if (state === "abandoned") this.#abandon(win);
    return win;
  }

  warn(warning: string): void {
    const text = getRedactor(this.job.spec).redactText(warning);
    const { warnings } = this.persisted;
    if (warnings.includes(text) || warnings.length === MAX_WARNINGS) return;
    warnings.push(text);
    this.emit({ kind: "warning", text });
  }

  status(): JobStatus {
    const { map, reduce } = this.#phaseProgress;
    const hasEnded = isFinalState(this.state);
    return {
      id: this.job.id,
      state: this.state,
      maps: map.status(hasEnded),
      reduces: { ...reduce.status(hasEnded), bytes: this.forecast.totalBytes },
      failedAttempts: this.#failures.attempts,
      scratchBytes: hasEnded ? 0 : this.forecast.totalBytes + map.scratchBytes + reduce.scratchBytes,
      taskStatus: map.waitsFor ?? reduce.waitsFor ?? this.#taskStatus,
    };
  }

  /** The job's counters and failures. They are final once the job has ended. */
  resultSoFar(): Omit<JobResult, "id" | "state"> {
    const { cause } = this.persisted;
    const failures = this.#failures.groups();
    if (cause)
      failures.unshift({
        failure: cause,
        kind: "reduce",
        where: "",
        attempt: null,
        attempts: 0,
        abandonedTasks: 0,
      });
    return { counters: this.#counters.toSortedList(), failures, failedIndexes: this.#formatFailedIndexes() };
  }

  /** Returns the fields that `job show` has beyond the job's status. */
  details(): Omit<JobDetails, keyof JobSummary | "output" | "acls" | "rerunAs"> {
    const { warnings, killedBy } = this.persisted;
    const { spec } = this.job;
    const steps =
      spec.kind === "pipeline"
        ? spec.steps.map(({ name, job, needs }) => ({
            name,
            job: assertDefined(job, "an accepted pipeline's steps have jobs"),
            needs,
          }))
        : [];
    return {
      ...this.resultSoFar(),
      after: spec.after,
      steps,
      intermediate: spec.kind === "pipeline" ? spec.intermediate : null,
      rerunOf: predecessorJobOf(spec),
      warnings,
      killedBy: this.state === "SUCCEEDED" ? null : killedBy,
    };
  }

  end(state: FinalJobState, atMs: number): void {
    this.state = state;
    this.finishedAt = atMs;
    this.emit({ kind: "ended", result: { id: this.job.id, state, ...this.resultSoFar() } });
  }

  #formatFailedIndexes(): string {
    const indexes = arrayIndexesOf(this.job.spec);
    if (!indexes) return "";
    const tasks = this.#abandonedMaps.toSorted((a, b) => a - b);
    return formatIndexes(tasks.map((task) => arrayIndexOfTask(indexes, task)));
  }

  #recordFailure(attempt: AttemptRecord, failure: InternalFailure): void {
    const { id, kind, state } = attempt;
    if (state === "unfit") return this.warn(`${failure.message} Other workers take its share.`);
    // A reduce that finds a damaged map output counts as killed, and its failure is recorded against that map.
    if (state === "killed" && !this.#blamesCurrentMapOutput(failure)) return;
    this.#failures.add(failure, attempt, describeTask(attempt, this.job.spec, this.plan, this.reduces));
    if (isMapOrReduce(kind)) this.emit({ kind: "attemptFailed", attempt: id, failure });
    if (kind === "map" || failure.damagedMap) this.#counters.add(COUNTER.failedMaps, 1);
    else if (kind === "reduce") this.#counters.add(COUNTER.failedReduces, 1);
  }

  /** Takes in the result of the job's plan, from which `buildWork` gives each map its splits. */
  acceptPlan({ plan = [], layout, inputSchema }: TaskResult): void {
    this.plan = plan;
    this.#layout = layout;
    this.#outputSchema.input = inputSchema;
    this.#setTaskCounts(plan.length, totalSplitBytes(plan.flat()), this.reduces);
  }

  #acceptResult(attempt: AttemptRecord): void {
    const { counters = [], wasPublished = false } = resultOf(attempt);
    if (wasPublished || attempt.kind === "commit") {
      this.isPublished = true;
      this.isRecorded = resultOf(attempt).isRecorded;
    }
    const { spec } = this.job;
    if (attempt.kind === "plan" && isDataJob(spec)) {
      this.acceptPlan(resultOf(attempt));
      this.state = "RUNNING";
    } else if (isMapOrReduce(attempt.kind)) {
      assert(!this.hasWon(attempt.kind, attempt.index), "exactly one attempt of a task is committed");
      this.#winningAttempts[attempt.kind][attempt.index] = attempt;
      this.#phaseProgress[attempt.kind].finish("won", attempt.index, this.#inputBytesOf(attempt));
      this.forecast.add(resultOf(attempt), 1);
      if (attempt.kind === "map")
        this.#addMapOutputEvent({
          index: attempt.index,
          state: "done",
          attempt: attempt.id,
          worker: attempt.worker,
        });
      this.#counters.addAll(counters);
    }
  }

  #abandon(attempt: ScheduledAttempt): void {
    this.#failures.markLastAbandoned();
    if (attempt.kind === "map") this.#abandonedMaps.push(attempt.index);
    if (isMapOrReduce(attempt.kind))
      this.#phaseProgress[attempt.kind].finish("abandoned", attempt.index, this.#inputBytesOf(attempt));
    if (attempt.kind === "map") this.#addMapOutputEvent({ index: attempt.index, state: "abandoned" });
  }

  #addMapOutputEvent(event: MapCompletionEvent): void {
    if (this.reduces > 0) this.mapOutputEvents.push(event);
  }

  /** Whether a reduce's failure names a map output that still counts, and not one that was already taken back. */
  #blamesCurrentMapOutput({ damagedMap }: InternalFailure): boolean {
    return damagedMap !== undefined && this.#winningAttempts.map[taskIndexOf(damagedMap)]?.id === damagedMap;
  }

  /** The winners' files. A part file without rows is left out if any other has rows, since it has no columns. */
  #filesToCommit(): WinningAttempt[] {
    return this.winningAttempts()
      .map((win) => {
        const { files = [], inferred } = resultOf(win);
        const unwanted = this.#outputSchema.hasRows ? inferred?.emptyPart : undefined;
        return { attempt: win.id, files: files.filter(({ name }) => name !== unwanted) };
      })
      .filter(({ files }) => files.length > 0);
  }

  #setTaskCounts(maps: number, inputBytes: number, reduces: number): void {
    this.#phaseProgress.map.setTotals(maps, inputBytes);
    this.#phaseProgress.reduce.setTotals(reduces, 0);
  }

  #inputBytesOf({ kind, index }: ScheduledAttempt): number {
    return kind === "map" ? totalSplitBytes(this.plan[index] ?? []) : 0;
  }
}
