import type { JobDetails, JobSummary } from "../protocol/api.ts";
import { COUNTER, Counters } from "../model/counters.ts";
import type { Failure } from "../model/errors.ts";
import { indexOf, isTask } from "../model/ids.ts";
import { countTasks, formatIndexes, indexOfTask } from "../model/indexes.ts";
import type { MapNews } from "../model/map-locations.ts";
import { redactorOf } from "../model/secrets/redactor.ts";
import { earlierRunOf } from "../model/rerun.ts";
import type { SourceVersions } from "../model/source-versions.ts";
import { hasData, type Priority } from "../model/spec.ts";
import {
  isFinal,
  type FinalState,
  type JobEvent,
  type JobResult,
  type JobState,
  type JobStatus,
} from "../model/status.ts";
import { formatCount, plural, excerpt } from "../util/text.ts";
import {
  bytesIn,
  type Job,
  type Layout,
  type Progress,
  type Split,
  type Winner,
  type Work,
  type WorkResult,
} from "../model/work.ts";
import type { Attempt, Standing } from "../scheduler/protocol.ts";
import { FailureLog } from "./failure-log.ts";
import { JobGuards } from "./job-guards.ts";
import type { AttemptRecord } from "./journal.ts";
import { OutputSchema } from "./output-schema.ts";
import { PartitionForecast } from "./partition-forecast.ts";
import { PhaseTally } from "./phase-tally.ts";

const MAX_WARNINGS = 20;

/** What cannot be worked out from a job's attempts. */
export interface JobFacts {
  priority: Priority;
  /** Set once the job is being stopped. */
  verdict: FinalState | null;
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
  readonly job: Job;
  readonly facts: JobFacts;
  /** Those that are out. */
  readonly attempts = new Set<AttemptRecord>();
  readonly guards: JobGuards;
  readonly forecast = new PartitionForecast();
  /** All that reduces have to be told, in order. */
  readonly mapNews: MapNews[] = [];
  plan: Split[][] = [];
  /** Every attempt, if this is set. It is for a local job's report, since no database has them. */
  launched: AttemptRecord[] | null = null;
  /** Whether a commit has published its output. */
  isPublished = false;
  /** As the step that published it said. */
  isRecorded: boolean | undefined;
  #layout: Layout | undefined;
  /** The numbers of the maps that were given up. */
  readonly #abandoned: number[] = [];
  state: JobState = "PREP";
  launches = 0;
  startedAt: number | null = null;
  finishedAt: number | null = null;
  /** Hears nothing of what happened before it was set. */
  tell: (event: JobEvent) => void = () => {};
  readonly #tallies = { map: new PhaseTally(), reduce: new PhaseTally() };
  /** By task index, with holes. */
  readonly #wins: Record<"map" | "reduce", (AttemptRecord | undefined)[]> = { map: [], reduce: [] };
  readonly #failures = new FailureLog();
  readonly #counters = new Counters();
  readonly #outputSchema = new OutputSchema();
  #hasBegunCommit = false;
  #taskStatus = "";

  constructor(job: Job, facts?: JobFacts) {
    this.job = job;
    this.guards = new JobGuards(job.spec, this.#counters, this.#tallies.map, this.forecast);
    this.facts = facts ?? {
      priority: job.spec.priority,
      verdict: null,
      killedBy: null,
      cause: null,
      warnings: [],
      completionEvents: 0,
    };
    if (job.spec.kind === "command") this.#expect(countTasks(job.spec.indexes), 0, 0);
  }

  get reduces(): number {
    const { spec } = this.job;
    return this.#layout?.reduces ?? (hasData(spec) ? (spec.reduces ?? 0) : 0);
  }

  /** The kind of task that writes the parts. */
  get #writers(): "map" | "reduce" {
    return this.reduces > 0 ? "reduce" : "map";
  }

  /** Takes in the attempts of an earlier tracker, in order of launch. */
  recall(attempts: AttemptRecord[]): void {
    for (const attempt of attempts) {
      this.attemptStarted(attempt);
      if (attempt.finishedAt !== null) this.attemptEnded(attempt);
    }
  }

  workFor({ kind, index }: Pick<Attempt, "kind" | "index">): Work {
    const maps = this.plan.length;
    const isWhole = this.job.spec.kind !== "command" || this.#abandoned.length === 0;
    const inference = kind === this.#writers ? this.#outputSchema.inference : undefined;
    switch (kind) {
      case "plan":
        return { kind };
      case "map":
        return this.job.spec.kind === "command"
          ? { kind: "command", index }
          : { kind, index, maps, splits: this.plan[index]!, layout: this.#layout, inference };
      case "reduce":
        return { kind, index, maps, inference };
      case "commit":
        return { kind, winners: this.#winners(), isWhole };
      case "abort":
        return { kind, winners: this.#hasBegunCommit ? this.#winners() : null, isWhole };
    }
  }

  /** For an attempt that is about to win: the tasks whose parts then have the wrong columns, or why it must fail. */
  staleTasksAfter({ kind, index }: Attempt, { inferred }: WorkResult): number[] | Failure {
    if (kind !== this.#writers || !inferred) return [];
    this.#outputSchema.add(inferred);
    if (this.#tallies[kind].tasksToWin > 1) return [];
    const results = Array.from(this.#wins[kind], (win) => win && resultOf(win).inferred);
    results[index] = inferred;
    const review = this.#outputSchema.review(results);
    if (Array.isArray(review) && review.length > 0)
      this.warn(
        `${plural(review.length, "task")} must run again, so that all parts have the same columns. An output with \`columns\` never needs that.`,
      );
    return review;
  }

  hasWon(side: "map" | "reduce", index: number): boolean {
    return this.#wins[side][index] !== undefined;
  }

  wins(): AttemptRecord[] {
    return [...this.#wins.map, ...this.#wins.reduce].filter((win) => win !== undefined);
  }

  attemptStarted(attempt: AttemptRecord): void {
    const { id, kind, index } = attempt;
    this.attempts.add(attempt);
    this.launched?.push(attempt);
    this.launches++;
    this.#hasBegunCommit ||= kind === "commit";
    if (attempt.locality) this.#counters.add(COUNTER[`${attempt.locality}Maps`], 1);
    if (attempt.isSpeculative)
      this.#counters.add(kind === "map" ? COUNTER.speculativeMaps : COUNTER.speculativeReduces, 1);
    if (isTask(kind)) {
      this.#tallies[kind].start(id, index, this.#weightOf(attempt));
      this.#counters.add(kind === "map" ? COUNTER.launchedMaps : COUNTER.launchedReduces, 1);
      if (this.startedAt === null) this.tell({ kind: "started" });
      this.startedAt ??= attempt.startedAt;
      this.state = "RUNNING";
    }
    this.tell({ kind: "attemptStarted", attempt: id, task: kind, index });
  }

  attemptProgressed({ id, kind }: Attempt, progress: Progress): void {
    if (isTask(kind)) this.#tallies[kind].update(id, progress);
    this.#taskStatus = progress.status || this.#taskStatus;
  }

  /** Of one that is running. */
  statusOf(attempt: Attempt): string {
    const progress = this.progressOf(attempt);
    return progress?.waitsFor ?? progress?.status ?? "";
  }

  progressOf({ id, kind }: Attempt): Progress | undefined {
    return isTask(kind) ? this.#tallies[kind].progressOf(id) : undefined;
  }

  /** The attempt must have its outcome and its new standing. */
  attemptEnded(attempt: AttemptRecord): void {
    const { id, kind, index, outcome, standing } = attempt;
    this.attempts.delete(attempt);
    if (isTask(kind)) this.#tallies[kind].stop(id);
    if (outcome?.kind === "failed" && standing === "unfit") {
      this.warn(`${outcome.failure.message} Other workers take its share.`);
    } else if (standing === "killed") {
      if (isTask(kind)) this.#counters.add(kind === "map" ? COUNTER.killedMaps : COUNTER.killedReduces, 1);
    }
    if (
      outcome?.kind === "failed" &&
      standing !== "unfit" &&
      (standing !== "killed" || this.#isBlamed(outcome.failure))
    ) {
      this.#failures.add(outcome.failure, attempt, this.#describe(attempt));
      if (isTask(kind)) this.tell({ kind: "attemptFailed", attempt: id, failure: outcome.failure });
      if (kind === "map" || outcome.failure.damagedMap) this.#counters.add(COUNTER.failedMaps, 1);
      else if (kind === "reduce") this.#counters.add(COUNTER.failedReduces, 1);
    }
    this.guards.countLoss(attempt, standing);
    // Later tasks were given an obsolete attempt's shape too, and did not report what it already had.
    if (standing === "won" || standing === "obsolete") this.#outputSchema.add(resultOf(attempt).inferred ?? {});
    if (standing === "won") this.#accept(attempt);
    else if (standing === "abandoned") this.#abandon(attempt);
    if (standing === "won" || standing === "abandoned")
      this.tell({ kind: "taskEnded", attempt: id, task: kind, index });
  }

  /** Takes a win back. */
  retract({ kind, index }: Attempt, standing: Standing): AttemptRecord {
    if (!isTask(kind)) throw new Error("steps are never retracted");
    const win = this.#wins[kind][index]!;
    const { counters = [] } = resultOf(win);
    this.#wins[kind][index] = undefined;
    this.guards.countLoss(win, standing);
    this.forecast.add(resultOf(win), -1);
    if (kind === "map") this.#tellReduces({ index, state: "lost" });
    this.#counters.subtractAll(counters);
    this.#tallies[kind].finish("won", index, this.#weightOf(win), -1);
    if (standing === "abandoned") this.#abandon(win);
    return Object.assign(win, { standing });
  }

  warn(warning: string): void {
    const text = redactorOf(this.job.spec).text(warning);
    const { warnings } = this.facts;
    if (warnings.includes(text) || warnings.length === MAX_WARNINGS) return;
    warnings.push(text);
    this.tell({ kind: "warning", text });
  }

  status(): JobStatus {
    const { map, reduce } = this.#tallies;
    const hasEnded = isFinal(this.state);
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
  findings(): Omit<JobResult, "id" | "state"> {
    const [{ cause }, { spec }] = [this.facts, this.job];
    const indexes = spec.kind === "command" ? spec.indexes : null;
    return {
      counters: this.#counters.toSortedList(),
      failures: [
        ...(cause
          ? [{ failure: cause, kind: "reduce" as const, where: "", attempt: null, attempts: 0, abandonedTasks: 0 }]
          : []),
        ...this.#failures.groups(),
      ],
      failedIndexes: indexes
        ? formatIndexes(this.#abandoned.toSorted((a, b) => a - b).map((task) => indexOfTask(indexes, task)))
        : "",
    };
  }

  /** All that is shown of it beyond its status. */
  report(): Omit<JobDetails, keyof JobSummary | "output" | "acls" | "rerunAs"> {
    const [{ warnings, killedBy }, { spec }] = [this.facts, this.job];
    const steps =
      spec.kind === "pipeline" ? spec.steps.map(({ name, job, needs }) => ({ name, job: job!, needs })) : [];
    return {
      ...this.findings(),
      after: spec.after,
      steps,
      intermediate: spec.kind === "pipeline" ? spec.intermediate : null,
      rerunOf: earlierRunOf(spec),
      warnings,
      killedBy: this.state === "SUCCEEDED" ? null : killedBy,
    };
  }

  end(state: FinalState, atMs: number): void {
    this.state = state;
    this.finishedAt = atMs;
    this.tell({ kind: "ended", result: { id: this.job.id, state, ...this.findings() } });
  }

  #accept(attempt: AttemptRecord): void {
    const { plan = [], layout, inputSchema, counters = [], wasPublished = false } = resultOf(attempt);
    if (wasPublished || attempt.kind === "commit") {
      this.isPublished = true;
      this.isRecorded = resultOf(attempt).isRecorded;
    }
    const { spec } = this.job;
    if (attempt.kind === "plan" && hasData(spec)) {
      this.plan = plan;
      this.#layout = layout;
      this.#outputSchema.input = inputSchema;
      this.#expect(plan.length, bytesIn(plan.flat()), this.reduces);
      this.state = "RUNNING";
    } else if (isTask(attempt.kind)) {
      this.#wins[attempt.kind][attempt.index] = attempt;
      this.#tallies[attempt.kind].finish("won", attempt.index, this.#weightOf(attempt));
      this.forecast.add(resultOf(attempt), 1);
      if (attempt.kind === "map")
        this.#tellReduces({ index: attempt.index, state: "done", attempt: attempt.id, worker: attempt.worker });
      this.#counters.addAll(counters);
    }
  }

  #abandon(attempt: Attempt): void {
    this.#failures.abandonLast();
    if (attempt.kind === "map") this.#abandoned.push(attempt.index);
    if (isTask(attempt.kind))
      this.#tallies[attempt.kind].finish("abandoned", attempt.index, this.#weightOf(attempt));
    if (attempt.kind === "map") this.#tellReduces({ index: attempt.index, state: "abandoned" });
  }

  #tellReduces(news: MapNews): void {
    if (this.reduces > 0) this.mapNews.push(news);
  }

  /** A reduce that could not read a map which was given up already tells of nothing new. */
  #isBlamed({ damagedMap }: Failure): boolean {
    return damagedMap !== undefined && this.#wins.map[indexOf(damagedMap)]?.id === damagedMap;
  }

  #winners(): Winner[] {
    return this.wins()
      .map((win) => {
        const { files = [], inferred } = resultOf(win);
        const unwanted = this.#outputSchema.hasRows ? inferred?.emptyPart : undefined;
        return { attempt: win.id, files: files.filter(({ name }) => name !== unwanted) };
      })
      .filter(({ files }) => files.length > 0);
  }

  #expect(maps: number, inputBytes: number, reduces: number): void {
    this.#tallies.map.expect(maps, inputBytes);
    this.#tallies.reduce.expect(reduces, 0);
  }

  #weightOf({ kind, index }: Attempt): number {
    return kind === "map" ? bytesIn(this.plan[index] ?? []) : 0;
  }

  #describe({ kind, index }: Attempt): string {
    const { spec } = this.job;
    if (spec.kind === "command" && kind === "map" && spec.indexes) {
      const number = indexOfTask(spec.indexes, index);
      const item = spec.items?.[number - 1];
      if (item === undefined) return `index ${number}`;
      return `index ${number}, for ${excerpt(redactorOf(spec).forTask(index).text(item, "command"))}`;
    }
    if (!hasData(spec)) return "";
    if (kind === "reduce") return `reduce ${index} of ${this.reduces}, reading its share of the maps' output`;
    if (kind !== "map") return "";
    const [{ file, start, length }, ...others] = this.plan[index] as [Split, ...Split[]];
    const more = others.length > 0 ? `, and ${plural(others.length, "more piece")} of input` : "";
    return `map ${index}, reading ${file.path}, bytes ${formatCount(start)} to ${formatCount(start + length)}${more}`;
  }
}
