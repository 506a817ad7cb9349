// A stored job's timeline, partitions and settings. Every way in checks the job's access lists.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { UserInfo } from "../../protocol/api.ts";
import { isTask, type JobId } from "../../model/ids.ts";
import type { Partitions, Setting, TimelinePage, TimelineQuery } from "../../protocol/insight.ts";
import type { PhaseTimes } from "../../model/phases.ts";
import type { WorkResult } from "../../model/work.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import type { Parts } from "../parts.ts";
import { changedTimings, countEvents, listTimings, listWins, type TimingRow } from "../db/attempt-queries.ts";
import { partitionsOf, PartitionTally } from "./partitions.ts";
import { settingsOf } from "./settings.ts";
import { indexesOf, runningRowOf, timelineRowOf } from "./timeline.ts";

type Needs = Pick<Parts, "store" | "board" | "views">;

/** The tracker does other work between two batches. */
const WINS_AT_ONCE = 1000;
const MAX_REMEMBERED_JOBS = 20;
const TALLYING_SHARE = 0.02;

export class JobInsight {
  readonly #parts: Needs;
  /** Of jobs that have ended, since working them out reads every task's result. */
  readonly #partitions = new Map<JobId, Promise<Partitions>>();
  readonly #recent = new WeakMap<JobRecord, { partitions: Partitions; untilMs: number }>();

  constructor(parts: Needs) {
    this.#parts = parts;
  }

  async timeline(user: UserInfo, id: JobId, { from, fromEvent, limit }: TimelineQuery): Promise<TimelinePage> {
    const { store, board, views } = this.#parts;
    const job = await views.find(user, "view", id);
    const { serial } = job;
    const indexes =
      fromEvent === undefined && job.kind === "command" ? indexesOf(await views.specOf(job)) : undefined;
    // Counted before the attempts are read, so that an end in between is told again and never missed.
    const events = await countEvents(store.db, serial);
    const nextEvent = fromEvent === undefined ? events : Math.min(events, fromEvent + limit);
    const changed =
      fromEvent === undefined ? [] : await changedTimings(store.db, serial, { fromEvent, nextEvent, before: from });
    const added = await listTimings(store.db, serial, from, limit);
    const end = added.length === 0 ? from : added.at(-1)!.number + 1;

    const [record, nowMs] = [board.get(id)?.record, Date.now()];
    const running = [...(record?.attempts ?? [])].filter(({ number }) => number < end);
    const hasMore = added.length === limit || nextEvent < events;
    // The end of a step makes no event, so it is asked for again until it has one.
    const step = hasMore ? undefined : added.find((row) => !isTask(row.kind) && row.finished_at === null);
    return {
      rows: [
        ...[...changed, ...added].map((row) => timelineRowOf(timedIn(row))),
        ...running.map((attempt) => runningRowOf(attempt, record!.progressOf(attempt), nowMs)),
      ],
      next: { from: step?.number ?? end, fromEvent: nextEvent },
      hasMore,
      nowMs,
      indexes,
    };
  }

  async partitions(user: UserInfo, id: JobId): Promise<Partitions> {
    const { board, views } = this.#parts;
    await views.find(user, "view", id);
    const live = board.get(id);
    if (live) return this.#recentPartitions(live.record);
    const row = await views.find(user, "view", id); // It may have ended since the first look.
    if (!this.#partitions.has(id)) {
      if (this.#partitions.size === MAX_REMEMBERED_JOBS) this.#partitions.clear();
      const reading = this.#readPartitions(row.serial, views.summaryOf(row).reduces.tasks);
      reading.catch(() => this.#partitions.delete(id));
      this.#partitions.set(id, reading);
    }
    return this.#partitions.get(id)!;
  }

  async settings(user: UserInfo, id: JobId): Promise<Setting[]> {
    const row = await this.#parts.views.find(user, "view", id);
    return settingsOf(await this.#parts.views.specOf(row), row.user_name === user.name);
  }

  /** However many people watch a large job, tallying it takes only a small part of the tracker's time. */
  #recentPartitions(record: JobRecord): Partitions {
    const [known, startMs] = [this.#recent.get(record), performance.now()];
    if (known && startMs < known.untilMs) return known.partitions;
    const partitions = partitionsOf(record);
    this.#recent.set(record, { partitions, untilMs: startMs + (performance.now() - startMs) / TALLYING_SHARE });
    return partitions;
  }

  async #readPartitions(serial: number, reduces: number): Promise<Partitions> {
    const tally = new PartitionTally(reduces);
    for (let from = 0; reduces > 0; await nextTurn()) {
      const wins = await listWins(this.#parts.store.db, serial, from, WINS_AT_ONCE);
      for (const { kind, task, result } of wins) tally.add(kind, task, JSON.parse(result ?? "{}") as WorkResult);
      if (wins.length < WINS_AT_ONCE) break;
      from = wins.at(-1)!.number + 1;
    }
    return tally.result();
  }
}

function timedIn(row: TimingRow) {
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
