// The cluster that `howdah up` runs: a tracker in this process, and workers as its child processes.

import { join } from "node:path";
import { requestSignInLink } from "../../client/cluster/sign-in-link.ts";
import { errorMessage } from "../../model/errors.ts";
import type { PoolOptions } from "../../server/config/pools.ts";
import { serveAsTracker, type ReadyTracker } from "../../server/service.ts";
import type { TrackerOptions } from "../../server/context.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { deferred } from "../../util/deferred.ts";
import { formatPlural, shellQuote } from "../../util/text.ts";
import { waitForAbort } from "./shutdown-signal.ts";
import { superviseWorker, type SupervisedWorkerOptions } from "./worker-supervisor.ts";

interface TrackerWithWorkersOptions {
  tracker: TrackerOptions;
  pool: PoolOptions | null;
  workers: SupervisedWorkerOptions;
  stop: AbortSignal;
}

export function runTrackerWithWorkers(options: TrackerWithWorkersOptions, terminal: Terminal): Promise<void> {
  const { pool, stop } = options;
  return serveAsTracker({ ...options.tracker, stop, pool }, async (tracker, trackerEnded) => {
    const workerFailure = new AbortController();
    const shutdown = AbortSignal.any([stop, trackerEnded, workerFailure.signal]);
    const names = Array.from({ length: options.workers.count }, (_, index) => `local-${index + 1}`);

    // The workers are stopped only after the tracker has prepared for their loss.
    const stopWorkers = new AbortController();
    const prepared = waitForAbort(shutdown)
      .then(() => tracker.prepareToStop(names))
      .finally(() => stopWorkers.abort());
    const workers = names.map((name) => {
      const joined = deferred();
      const supervised = superviseWorker(name, options.workers, tracker, stopWorkers.signal, () =>
        joined.resolve(),
      );
      return { joined: joined.promise, ended: supervised.catch((error: unknown) => workerFailure.abort(error)) };
    });

    await Promise.race([Promise.all(workers.map(({ joined }) => joined)), waitForAbort(shutdown)]);
    if (!shutdown.aborted) {
      tracker.writeEnvFiles();
      await printWelcome(tracker, describeWorkers(options), terminal);
    }
    await Promise.all([prepared, ...workers.map(({ ended }) => ended)]);
    if (!trackerEnded.aborted) await tracker.stopPools();
    workerFailure.signal.throwIfAborted();
  });
}

function describeWorkers({ workers, pool }: TrackerWithWorkersOptions): string {
  const parts: string[] = [];
  if (workers.count > 0 || !pool) parts.push(formatPlural(workers.count, "worker"));
  if (pool) parts.push(`workers from the pool ${pool.kind} while tasks wait`);
  return parts.join(", and ");
}

async function printWelcome(tracker: ReadyTracker, workers: string, terminal: Terminal): Promise<void> {
  terminal.print(`Howdah is up at ${tracker.url}, with ${workers}. Ctrl-C stops it. To use it:\n`);
  terminal.print(`  howdah login ${quoteIfNeeded(join(tracker.root, "admin.env"))}\n`);
  try {
    const link = await requestSignInLink({ url: tracker.url, token: tracker.tokens.admin }, "/", { patienceMs: 0 });
    terminal.print(`Its web page, by a link that works once (\`howdah ui\` prints another):\n  ${link.url}\n`);
  } catch (error) {
    terminal.warn(`There is no link to its web page. ${errorMessage(error)}`);
  }
}

const quoteIfNeeded = (path: string) => (/^[\w./-]+$/.test(path) ? path : shellQuote(path));
