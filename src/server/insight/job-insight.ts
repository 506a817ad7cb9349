import { setImmediate as nextTurn } from "node:timers/promises";
import type { PhaseTimes } from "../../model/attempts/phases.ts";
import type { TaskResult } from "../../model/attempts/task-work.ts";
import { isMapOrReduce, type JobId } from "../../model/ids.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import { arrayIndexesOf } from "../../model/spec-queries.ts";
import type { UserInfo } from "../../protocol/api.ts";
import type { TimelineQuery } from "../../protocol/monitoring.ts";
import type { PartitionStats, JobSetting, TimelinePage } from "../../protocol/schemas/monitoring.ts";
import { listJobSettings } from "../../tracker/insight/job-settings.ts";
import { computePartitionStats, PartitionTally } from "../../tracker/insight/partitions.ts";
import { toRunningTimelineRow, toTimelineRow } from "../../tracker/insight/timeline.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import {
  listChangedTimings,
  countEvents,
  listTimings,
  listSuccessfulAttempts,
  type AttemptTimingRow,
} from "../db/attempt-queries.ts";
import { attemptStateFromRow } from "../db/row-mapping.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { JobQueryService } from "../jobs/query-service.ts";

interface JobInsightDependencies {
  database: TrackerDatabase;
  liveJobs: LiveJobRegistry;
  jobQueries: JobQueryService;
}

/** Task results are read in batches of this size, so that the tracker can do other work in between. */
const RESULTS_PER_QUERY = 1000;
const MAX_CACHED_JOBS = 20;
const MAX_TALLY_TIME_FRACTION = 0.02;

/** Works out a job's timeline, partitions and settings for the web page. Each method checks the job's ACLs. */
export class JobInsight {
  readonly #deps: JobInsightDependencies;
  /** A cache for the jobs that have ended, because tallying a job's partitions reads the result of every task. */
  readonly #finishedJobPartitions = new Map<JobId, Promise<PartitionStats>>();
  readonly #liveJobPartitions = new WeakMap<JobRecord, { partitions: PartitionStats; untilMs: number }>();

  constructor(deps: JobInsightDependencies) {
    this.#deps = deps;
  }

  async timeline(user: UserInfo, id: JobId, { from, fromEvent, limit }: TimelineQuery): Promise<TimelinePage> {
    const { database, liveJobs, jobQueries } = this.#deps;
    const job = await jobQueries.findAuthorized(user, "view", id);
    const { serial } = job;
    // The spec is costly to load, so it is read only for a kind of job that can be an array.
    const mayBeArray = fromEvent === undefined && traitsOf(job).mapTaskNoun === "task";
    const indexes = mayBeArray ? (arrayIndexesOf(await jobQueries.readSpec(job)) ?? undefined) : undefined;
    // The events are counted before the attempts are read, so that an end in between is sent again and never missed.
    const events = await countEvents(database.db, serial);
    const nextEvent = fromEvent === undefined ? events : Math.min(events, fromEvent + limit);
    const changed =
      fromEvent === undefined
        ? []
        : await listChangedTimings(database.db, serial, { fromEvent, nextEvent, before: from });
    const added = await listTimings(database.db, serial, from, limit);
    const end = added.length === 0 ? from : added.at(-1)!.number + 1;

    const record = liveJobs.get(id)?.record;
    const nowMs = Date.now();
    const running = [...(record?.attempts ?? [])].filter(({ number }) => number < end);
    const hasMore = added.length === limit || nextEvent < events;
    // The end of a lifecycle task makes no event, so the client must ask for that attempt again until it has ended.
    const runningLifecycleTask = hasMore
      ? undefined
      : added.find((row) => !isMapOrReduce(row.kind) && row.finished_at === null);
    return {
      rows: [
        ...[...changed, ...added].map((row) => toTimelineRow(timingFromRow(row))),
        ...running.map((attempt) => toRunningTimelineRow(attempt, record?.progressOf(attempt), nowMs)),
      ],
      next: { from: runningLifecycleTask?.number ?? end, fromEvent: nextEvent },
      hasMore,
      nowMs,
      indexes,
    };
  }

  async partitions(user: UserInfo, id: JobId): Promise<PartitionStats> {
    const { liveJobs, jobQueries } = this.#deps;
    await jobQueries.findAuthorized(user, "view", id);
    const live = liveJobs.get(id);
    if (live) return this.#getLivePartitions(live.record);
    const row = await jobQueries.findAuthorized(user, "view", id); // The job may have ended since the first lookup.
    const cached = this.#finishedJobPartitions.get(id);
    if (cached) return cached;
    if (this.#finishedJobPartitions.size === MAX_CACHED_JOBS) this.#finishedJobPartitions.clear();
    const reading = this.#readPartitions(row.serial, jobQueries.summaryOf(row).reduces.tasks);
    reading.catch(() => this.#finishedJobPartitions.delete(id));
    this.#finishedJobPartitions.set(id, reading);
    return reading;
  }

  async settings(user: UserInfo, id: JobId): Promise<JobSetting[]> {
    const row = await this.#deps.jobQueries.findAuthorized(user, "view", id);
    return listJobSettings(await this.#deps.jobQueries.readSpec(row), row.user_name === user.name);
  }

  /**
   * Tallies a live job's partitions. The result is cached for long enough that tallying takes at most
   * MAX_TALLY_TIME_FRACTION of the tracker's time, however many people watch the job.
   */
  #getLivePartitions(record: JobRecord): PartitionStats {
    const known = this.#liveJobPartitions.get(record);
    const startMs = performance.now();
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
    if (reduces === 0) return tally.result();
    let from = 0;
    for (;;) {
      const successes = await listSuccessfulAttempts(this.#deps.database.db, serial, from, RESULTS_PER_QUERY);
      for (const { kind, task, result } of successes)
        tally.add(kind, task, JSON.parse(result ?? "{}") as TaskResult);
      if (successes.length < RESULTS_PER_QUERY) break;
      from = successes.at(-1)!.number + 1;
      await nextTurn();
    }
    return tally.result();
  }
}

function timingFromRow(row: AttemptTimingRow) {
  const { number, id, kind, worker } = row;
  return {
    number,
    id,
    kind,
    index: row.task,
    worker,
    state: attemptStateFromRow(row),
    isSpeculative: row.is_speculative === 1,
    startedAt: row.started_at,
    finishedAt: row.finished_at,
    phases: row.phases === null ? undefined : (JSON.parse(row.phases) as PhaseTimes),
  };
}
