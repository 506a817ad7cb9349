// A stored job's timeline, partitions and settings. Every way in checks the job's access lists.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { UserInfo } from "../../protocol/api.ts";
import { isMapOrReduce, type JobId } from "../../model/ids.ts";
import type { TimelineQuery } from "../../protocol/monitoring.ts";
import type { PartitionStats, JobSetting, TimelinePage } from "../../protocol/schemas/monitoring.ts";
import type { PhaseTimes } from "../../model/attempts/phases.ts";
import type { TaskResult } from "../../model/attempts/task-work.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import { arrayIndexesOf } from "../../model/spec-queries.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import type { Parts } from "../parts.ts";
import {
  listChangedTimings,
  countEvents,
  listTimings,
  listSuccessfulAttempts,
  type AttemptTimingRow,
} from "../db/attempt-queries.ts";
import { computePartitionStats, PartitionTally } from "../../tracker/insight/partitions.ts";
import { listJobSettings } from "../../tracker/insight/job-settings.ts";
import { toRunningTimelineRow, toTimelineRow } from "../../tracker/insight/timeline.ts";

type Needs = Pick<Parts, "store" | "board" | "views">;

/** The tracker does other work between two batches. */
const RESULTS_PER_QUERY = 1000;
const MAX_CACHED_JOBS = 20;
const MAX_TALLY_TIME_FRACTION = 0.02;

export class JobInsight {
  readonly #parts: Needs;
  /** Of jobs that have ended, since working them out reads every task's result. */
  readonly #finishedJobPartitions = new Map<JobId, Promise<PartitionStats>>();
  readonly #liveJobPartitions = new WeakMap<JobRecord, { partitions: PartitionStats; untilMs: number }>();

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  async timeline(user: UserInfo, id: JobId, { from, fromEvent, limit }: TimelineQuery): Promise<TimelinePage> {
    const { store, board, views } = this.#parts;
    const job = await views.findAuthorized(user, "view", id);
    const { serial } = job;
    // The spec is costly to load, so it is read only for a kind of job that can be an array.
    const mayBeArray = fromEvent === undefined && traitsOf(job).mapTaskNoun === "task";
    const indexes = mayBeArray ? (arrayIndexesOf(await views.readSpec(job)) ?? undefined) : undefined;
    // Counted before the attempts are read, so that an end in between is told again and never missed.
    const events = await countEvents(store.db, serial);
    const nextEvent = fromEvent === undefined ? events : Math.min(events, fromEvent + limit);
    const changed =
      fromEvent === undefined
        ? []
        : await listChangedTimings(store.db, serial, { fromEvent, nextEvent, before: from });
    const added = await listTimings(store.db, serial, from, limit);
    const end = added.length === 0 ? from : added.at(-1)!.number + 1;

    const [record, nowMs] = [board.get(id)?.record, Date.now()];
    const running = [...(record?.attempts ?? [])].filter(({ number }) => number < end);
    const hasMore = added.length === limit || nextEvent < events;
    // The end of a step makes no event, so it is asked for again until it has one.
    const runningLifecycleTask = hasMore
      ? undefined
      : added.find((row) => !isMapOrReduce(row.kind) && row.finished_at === null);
    return {
      rows: [
        ...[...changed, ...added].map((row) => toTimelineRow(timingFromRow(row))),
        ...running.map((attempt) => toRunningTimelineRow(attempt, record!.progressOf(attempt), nowMs)),
      ],
      next: { from: runningLifecycleTask?.number ?? end, fromEvent: nextEvent },
      hasMore,
      nowMs,
      indexes,
    };
  }

  async partitions(user: UserInfo, id: JobId): Promise<PartitionStats> {
    const { board, views } = this.#parts;
    await views.findAuthorized(user, "view", id);
    const live = board.get(id);
    if (live) return this.#getLivePartitions(live.record);
    const row = await views.findAuthorized(user, "view", id); // It may have ended since the first look.
    if (!this.#finishedJobPartitions.has(id)) {
      if (this.#finishedJobPartitions.size === MAX_CACHED_JOBS) this.#finishedJobPartitions.clear();
      const reading = this.#readPartitions(row.serial, views.summaryOf(row).reduces.tasks);
      reading.catch(() => this.#finishedJobPartitions.delete(id));
      this.#finishedJobPartitions.set(id, reading);
    }
    return this.#finishedJobPartitions.get(id)!;
  }

  async settings(user: UserInfo, id: JobId): Promise<JobSetting[]> {
    const row = await this.#parts.views.findAuthorized(user, "view", id);
    return listJobSettings(await this.#parts.views.readSpec(row), row.user_name === user.name);
  }

  /** However many people watch a large job, tallying it takes only a small part of the tracker's time. */
  #getLivePartitions(record: JobRecord): PartitionStats {
    const [known, startMs] = [this.#liveJobPartitions.get(record), performance.now()];
    if (known && startMs < known.untilMs) return known.partitions;
    const partitions = computePartitionStats(record);
    this.#liveJobPartitions.set(record, {
      partitions,
      untilMs: startMs + (performance.now() - startMs) / MAX_TALLY_TIME_FRACTION,
    });
    return partitions;
  }

  async #readPartitions(serial: number, reduces: number): Promise<PartitionStats> {
    const tally = new PartitionTally(reduces);
    for (let from = 0; reduces > 0; await nextTurn()) {
      const successes = await listSuccessfulAttempts(this.#parts.store.db, serial, from, RESULTS_PER_QUERY);
      for (const { kind, task, result } of successes)
        tally.add(kind, task, JSON.parse(result ?? "{}") as TaskResult);
      if (successes.length < RESULTS_PER_QUERY) break;
      from = successes.at(-1)!.number + 1;
    }
    return tally.result();
  }
}

function timingFromRow(row: AttemptTimingRow) {
  const { number, id, kind, worker, standing } = row;
  return {
    number,
    id,
    kind,
    index: row.task,
    worker,
    standing,
    isSpeculative: row.is_speculative === 1,
    startedAt: row.started_at,
    finishedAt: row.finished_at,
    phases: row.phases === null ? undefined : (JSON.parse(row.phases) as PhaseTimes),
  };
}
