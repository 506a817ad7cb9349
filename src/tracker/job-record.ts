import type { JobDetails, JobSummary } from "../protocol/api.ts";
import { COUNTER, Counters } from "../model/counters.ts";
import type { Failure } from "../model/errors.ts";
import { taskIndexOf, isMapOrReduce } from "../model/ids.ts";
import { formatIndexes, arrayIndexOfTask } from "../model/array-indexes.ts";
import type { MapCompletionEvent } from "../model/attempts/map-output-registry.ts";
import { getRedactor } from "../model/secrets/redactor.ts";
import { predecessorJobOf } from "../model/resubmission/rerun.ts";
import type { SourceVersions } from "../model/files/source-versions.ts";
import { isDataJob, type Priority } from "../model/spec.ts";
import {
  isFinalState,
  type FinalJobState,
  type JobEvent,
  type JobResult,
  type JobState,
  type JobStatus,
} from "../model/job-status.ts";
import { formatCount, formatPlural, quoteExcerpt } from "../util/text.ts";
import {
  totalSplitBytes,
  type SubmittedJob,
  type PlanLayout,
  type AttemptProgress,
  type InputSplit,
  type WinningAttempt,
  type TaskWork,
  type TaskResult,
} from "../model/attempts/task-work.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { countDeclaredTasks, arrayIndexesOf } from "../model/spec-queries.ts";
import type { ScheduledAttempt, ScheduledAttemptState } from "../scheduler/protocol.ts";
import { FailureGroups } from "./failure-groups.ts";
import { JobGuards } from "./job-guards.ts";
import type { AttemptRecord } from "./journal.ts";
import { OutputSchemaInference } from "./output-schema.ts";
import { PartitionForecast } from "./partition-forecast.ts";
import { PhaseProgressTotals } from "./phase-progress.ts";

const MAX_WARNINGS = 20;

/** What cannot be worked out from a job's attempts. */
export interface PersistedJobState {
  priority: Priority;
  /** Set once the job is being stopped. */
  stoppingAs: FinalJobState | null;
  killedBy: string | null;
  /** Why it was failed, if no one attempt is the cause. */
  cause: Failure | null;
  warnings: string[];
  completionEvents: number;
  /** Set once a worker has fetched the job's URLs. */
  sourceVersions?: SourceVersions;
}

const resultOf = ({ outcome }: AttemptRecord) => (outcome?.kind === "succeeded" ? outcome.result : {});

/** All that the tracker knows of one job beyond what the scheduler decides on. */
export class JobRecord {
  readonly job: SubmittedJob;
  readonly persisted: PersistedJobState;
  /** Those that are out. */
  readonly attempts = new Set<AttemptRecord>();
  readonly guards: JobGuards;
  readonly forecast = new PartitionForecast();
  /** All that reduces have to be told, in order. */
  readonly mapOutputEvents: MapCompletionEvent[] = [];
  plan: InputSplit[][] = [];
  /** Every attempt, if this is set. It is for a local job's report, since no database has them. */
  allAttempts: AttemptRecord[] | null = null;
  /** Whether a commit has published its output. */
  isPublished = false;
  /** As the step that published it said. */
  isRecorded: boolean | undefined;
  #layout: PlanLayout | undefined;
  /** The numbers of the maps that were given up. */
  readonly #abandonedMaps: number[] = [];
  state: JobState = "PREP";
  launches = 0;
  startedAt: number | null = null;
  finishedAt: number | null = null;
  /** Hears nothing of what happened before it was set. */
  emit: (event: JobEvent) => void = () => {};
  readonly #phaseProgress = { map: new PhaseProgressTotals(), reduce: new PhaseProgressTotals() };
  /** By task index, with holes. */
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

  /** The kind of task that writes the parts. */
  get #outputTaskKind(): "map" | "reduce" {
    return this.reduces > 0 ? "reduce" : "map";
  }

  /** Takes in the attempts of an earlier tracker, in order of launch. */
  recoverAttempts(attempts: AttemptRecord[]): void {
    for (const attempt of attempts) {
      this.attemptStarted(attempt);
      if (attempt.finishedAt !== null) this.attemptEnded(attempt);
    }
  }

  buildWork({ kind, index }: Pick<ScheduledAttempt, "kind" | "index">): TaskWork {
    const maps = this.plan.length;
    const isWhole = !traitsOf(this.job.spec).publishesPartialOutput || this.#abandonedMaps.length === 0;
    const inference = kind === this.#outputTaskKind ? this.#outputSchema.inference : undefined;
    switch (kind) {
      case "plan":
        return { kind };
      case "map":
        return isDataJob(this.job.spec)
          ? { kind, index, maps, splits: this.plan[index]!, layout: this.#layout, inference }
          : { kind: "command", index };
      case "reduce":
        return { kind, index, maps, inference };
      case "commit":
        return { kind, winners: this.#filesToCommit(), isWhole };
      case "abort":
        return { kind, winners: this.#hasBegunCommit ? this.#filesToCommit() : null, isWhole };
    }
  }

  /** For an attempt that is about to win: the tasks whose parts then have the wrong columns, or why it must fail. */
  findStaleTasks({ kind, index }: ScheduledAttempt, { inferred }: TaskResult): number[] | Failure {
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
    this.allAttempts?.push(attempt);
    this.launches++;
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

  /** Of one that is running. */
  statusOf(attempt: ScheduledAttempt): string {
    const progress = this.progressOf(attempt);
    return progress?.waitsFor ?? progress?.status ?? "";
  }

  progressOf({ id, kind }: ScheduledAttempt): AttemptProgress | undefined {
    return isMapOrReduce(kind) ? this.#phaseProgress[kind].progressOf(id) : undefined;
  }

  /** The attempt must have its outcome and its new standing. */
  attemptEnded(attempt: AttemptRecord): void {
    const { id, kind, index, outcome, standing } = attempt;
    this.attempts.delete(attempt);
    if (isMapOrReduce(kind)) this.#phaseProgress[kind].stop(id);
    if (outcome?.kind === "failed" && standing === "unfit") {
      this.warn(`${outcome.failure.message} Other workers take its share.`);
    } else if (standing === "killed") {
      if (isMapOrReduce(kind)) this.#counters.add(kind === "map" ? COUNTER.killedMaps : COUNTER.killedReduces, 1);
    }
    if (
      outcome?.kind === "failed" &&
      standing !== "unfit" &&
      (standing !== "killed" || this.#blamesCurrentMapOutput(outcome.failure))
    ) {
      this.#failures.add(outcome.failure, attempt, this.#describeTask(attempt));
      if (isMapOrReduce(kind)) this.emit({ kind: "attemptFailed", attempt: id, failure: outcome.failure });
      if (kind === "map" || outcome.failure.damagedMap) this.#counters.add(COUNTER.failedMaps, 1);
      else if (kind === "reduce") this.#counters.add(COUNTER.failedReduces, 1);
    }
    this.guards.recordMapOutputLoss(attempt, standing);
    // Later tasks were given an obsolete attempt's shape too, and did not report what it already had.
    if (standing === "won" || standing === "obsolete") this.#outputSchema.add(resultOf(attempt).inferred ?? {});
    if (standing === "won") this.#acceptResult(attempt);
    else if (standing === "abandoned") this.#abandon(attempt);
    if (standing === "won" || standing === "abandoned")
      this.emit({ kind: "taskEnded", attempt: id, task: kind, index });
  }

  /** Takes a win back. */
  retract({ kind, index }: ScheduledAttempt, standing: ScheduledAttemptState): AttemptRecord {
    if (!isMapOrReduce(kind)) throw new Error("steps are never retracted");
    const win = this.#winningAttempts[kind][index]!;
    const { counters = [] } = resultOf(win);
    this.#winningAttempts[kind][index] = undefined;
    this.guards.recordMapOutputLoss(win, standing);
    this.forecast.add(resultOf(win), -1);
    if (kind === "map") this.#addMapOutputEvent({ index, state: "lost" });
    this.#counters.subtractAll(counters);
    this.#phaseProgress[kind].finish("won", index, this.#inputBytesOf(win), -1);
    if (standing === "abandoned") this.#abandon(win);
    return Object.assign(win, { standing });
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

  /** So far, if the job has not ended. */
  resultSoFar(): Omit<JobResult, "id" | "state"> {
    const [{ cause }, { spec }] = [this.persisted, this.job];
    const indexes = arrayIndexesOf(spec);
    return {
      counters: this.#counters.toSortedList(),
      failures: [
        ...(cause
          ? [{ failure: cause, kind: "reduce" as const, where: "", attempt: null, attempts: 0, abandonedTasks: 0 }]
          : []),
        ...this.#failures.groups(),
      ],
      failedIndexes: indexes
        ? formatIndexes(
            this.#abandonedMaps.toSorted((a, b) => a - b).map((task) => arrayIndexOfTask(indexes, task)),
          )
        : "",
    };
  }

  /** All that is shown of it beyond its status. */
  details(): Omit<JobDetails, keyof JobSummary | "output" | "acls" | "rerunAs"> {
    const [{ warnings, killedBy }, { spec }] = [this.persisted, this.job];
    const steps =
      spec.kind === "pipeline" ? spec.steps.map(({ name, job, needs }) => ({ name, job: job!, needs })) : [];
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

  #acceptResult(attempt: AttemptRecord): void {
    const { plan = [], layout, inputSchema, counters = [], wasPublished = false } = resultOf(attempt);
    if (wasPublished || attempt.kind === "commit") {
      this.isPublished = true;
      this.isRecorded = resultOf(attempt).isRecorded;
    }
    const { spec } = this.job;
    if (attempt.kind === "plan" && isDataJob(spec)) {
      this.plan = plan;
      this.#layout = layout;
      this.#outputSchema.input = inputSchema;
      this.#setTaskCounts(plan.length, totalSplitBytes(plan.flat()), this.reduces);
      this.state = "RUNNING";
    } else if (isMapOrReduce(attempt.kind)) {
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

  /** A reduce that could not read a map which was given up already tells of nothing new. */
  #blamesCurrentMapOutput({ damagedMap }: Failure): boolean {
    return damagedMap !== undefined && this.#winningAttempts.map[taskIndexOf(damagedMap)]?.id === damagedMap;
  }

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

  #describeTask({ kind, index }: ScheduledAttempt): string {
    const { spec } = this.job;
    if (spec.kind === "command" && kind === "map" && spec.indexes) {
      const number = arrayIndexOfTask(spec.indexes, index);
      const item = spec.items?.[number - 1];
      if (item === undefined) return `index ${number}`;
      return `index ${number}, for ${quoteExcerpt(getRedactor(spec).forTask(index).redactText(item, "command"))}`;
    }
    if (!isDataJob(spec)) return "";
    if (kind === "reduce") return `reduce ${index} of ${this.reduces}, reading its share of the maps' output`;
    if (kind !== "map") return "";
    const [{ file, start, length }, ...others] = this.plan[index] as [InputSplit, ...InputSplit[]];
    const more = others.length > 0 ? `, and ${formatPlural(others.length, "more piece")} of input` : "";
    return `map ${index}, reading ${file.path}, bytes ${formatCount(start)} to ${formatCount(start + length)}${more}`;
  }
}
