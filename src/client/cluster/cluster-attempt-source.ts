import { setTimeout as sleep } from "node:timers/promises";
import { MAX_LONG_POLL_MS, MAX_PAGE_ITEMS } from "../../model/limits.ts";
import { readResponseBody } from "../../net/http-client.ts";
import type { AttemptInfo, LogRange, LogReadResult } from "../../protocol/api.ts";
import type { CompletionEventPage } from "../../protocol/schemas/api.ts";
import { decodeLogBatch } from "../../protocol/log-batch.ts";
import type { AttemptPage, AttemptSource, EventPageOptions, FollowOptions } from "../backend/attempt-source.ts";
import { encodePathSegment, type TrackerConnection } from "./connection.ts";
import { fetchPaginated } from "./pagination.ts";

/** The longest pause between two requests for the events of a busy job. */
const MAX_BUSY_PAUSE_MS = 100;
/** The pause is at most this fraction of the time spent following, so that a short job is hardly delayed. */
const BUSY_PAUSE_FRACTION = 1 / 20;
const IDLE_PAUSE_MS = 100;

/** The attempts and logs of one job on a cluster. A follower outlasts a restart of the tracker. */
export class ClusterAttemptSource implements AttemptSource {
  readonly #connection: TrackerConnection;
  readonly #job: string;

  constructor(connection: TrackerConnection, job: string) {
    this.#connection = connection;
    this.#job = job;
  }

  async list(): Promise<AttemptInfo[]> {
    const queryAfter = (found: AttemptInfo[]) => ({ from: found.length });
    return fetchPaginated(this.#connection, this.#pathOf("attempts"), Infinity, queryAfter);
  }

  async *eventPages({ from, follow, signal, onEveryChange }: EventPageOptions): AsyncGenerator<AttemptPage> {
    const startedAtMs = performance.now();
    let nextEvent = from;
    let revision = "";
    for (;;) {
      const requestedAtMs = performance.now();
      const query = {
        from: nextEvent,
        limit: MAX_PAGE_ITEMS,
        waitMs: follow ? MAX_LONG_POLL_MS : 0,
        revision: onEveryChange ? revision : undefined,
      };
      const page = await this.#connection.json<CompletionEventPage>({
        path: this.#pathOf("events"),
        query,
        signal,
        retry: follow ? "forever" : undefined,
      });
      yield page;
      const isUpToDate = page.events.length < MAX_PAGE_ITEMS;
      if (page.done || (!follow && isUpToDate)) return;
      // A tracker that cannot write answers at once, with nothing.
      if (page.events.length === 0 && page.revision === revision) await sleep(IDLE_PAUSE_MS);
      // One request for each short task would cost the tracker more than running the tasks.
      const intervalMs = Math.min((requestedAtMs - startedAtMs) * BUSY_PAUSE_FRACTION, MAX_BUSY_PAUSE_MS);
      const pauseMs = requestedAtMs + intervalMs - performance.now();
      if (pauseMs > 1 && isUpToDate) await sleep(pauseMs);
      nextEvent += page.events.length;
      revision = page.revision;
    }
  }

  readLogs(ranges: LogRange[], { follow, signal }: FollowOptions): Promise<LogReadResult[]> {
    return this.#connection.call(
      {
        method: "POST",
        path: this.#pathOf("logs/read"),
        json: { ranges },
        signal,
        retry: follow ? "forever" : undefined,
      },
      async (response) => decodeLogBatch(await readResponseBody(response)),
    );
  }

  explainIncompleteStdout({ id, worker }: AttemptInfo): string {
    return (
      `The stdout of ${id} may be incomplete, since the worker ${worker} was lost while it ran. ` +
      "That worker hands the rest over if it returns."
    );
  }

  #pathOf(route: string): string {
    return `/jobs/${encodePathSegment(this.#job)}/${route}`;
  }
}
