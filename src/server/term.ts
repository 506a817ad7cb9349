// A tracker for as long as it leads: from taking up what the database holds to letting go of its workers.

import { unlessAborted } from "../util/deferred.ts";
import { isLoopback } from "../net/addresses.ts";
import { Directory } from "./auth/directory.ts";
import { DiskGuard } from "./admission/disk.ts";
import { Submissions } from "./admission/submissions.ts";
import { CredentialKeeper } from "./credentials/keeper.ts";
import { serveApi } from "./http/server.ts";
import { JobBoard } from "./jobs/board.ts";
import { JobControl } from "./jobs/control.ts";
import { JobViews } from "./jobs/views.ts";
import { LogCollector } from "./logs/collector.ts";
import { LogStore } from "./logs/store.ts";
import { Metrics } from "./metrics/metrics.ts";
import type { Parts } from "./parts.ts";
import { Pools } from "../autoscale/pools.ts";
import { Queues } from "../tracker/queues.ts";
import { policyOf } from "./config/policy.ts";
import { reloadUnasked } from "./config/reload.ts";
import type { Shelf } from "./staging/shelf.ts";
import { Staging } from "./staging/staging.ts";
import { redactHistory } from "./db/redact-history.ts";
import type { Store } from "./db/store.ts";
import { Tracker } from "../tracker/tracker.ts";
import { WorkerRegistry } from "./workers/registry.ts";
import { Endpoint } from "./endpoint.ts";
import { firstTokens, type FirstTokens } from "./auth/first-tokens.ts";
import type { TrackerFolder } from "./folder.ts";
import { keepHouse } from "./housekeeping.ts";
import { Pacemaker } from "./scheduler-clock.ts";
import type { TrackerOptions } from "./service.ts";

/** What a tracker has whether it leads or not. */
export interface Site extends Pick<Parts, "log" | "settings" | "authority" | "vault"> {
  options: TrackerOptions;
  folder: TrackerFolder;
}

/** What depends on its kind of database. */
interface Ground {
  store: Store;
  shelf: Shelf;
  listen: (endpoint: Endpoint) => Promise<unknown>;
}

export interface Term {
  parts: Parts;
  tokens: FirstTokens;
  ended: AbortSignal;
}

/** Resolves once the signal has fired, and rejects if the tracker is deposed. */
export async function lead(
  site: Site,
  ground: Ground,
  onReady: (term: Term) => void,
  signal: AbortSignal,
): Promise<void> {
  const [{ options, log, settings, authority, folder }, { store }] = [site, ground];
  // Each step that can fail has its undoing here, to be run last first.
  const undoings: (() => unknown)[] = [() => ground.shelf.close?.()];
  const over = new AbortController();
  store.deposed.promise.catch(() => {}); // It may come before anything waits for it.
  try {
    const parts = await assemble(site, ground, undoings);
    const { endpoint } = parts;
    await Promise.all([serveApi(parts), endpoint.certify(authority, settings.current)]);
    const tokens = await firstTokens(folder.root, parts, options.database !== undefined);
    // Before anything that may wait for a database which has gone, so that workers are free to find the next leader.
    over.signal.addEventListener("abort", () => endpoint.close());
    await ground.listen(endpoint);
    const chores = [keepHouse(parts, over.signal), options.whileLeading?.(over.signal) ?? Promise.resolve()];
    undoings.push(
      () => Promise.all(chores),
      settings.watch(() => reloadUnasked(parts)),
      parts.pools.start({ urls: endpoint.urls.split(","), token: tokens.worker }),
    );

    if (!endpoint.isSecure && !isLoopback(options.listen.host))
      log.warn("there is no TLS: tokens and data cross the network in the clear");
    if (endpoint.isOnLoopbackByName)
      log.warn(
        `${options.listen.host} leads to loopback here, so no other machine can connect: listen on 0.0.0.0, and give the name to --advertise`,
      );
    log.info({ url: endpoint.url, epoch: store.cluster.epoch, unfinishedJobs: parts.board.all().length }, "ready");
    if (!signal.aborted) onReady({ parts, tokens, ended: over.signal });
    await unlessAborted(store.deposed.promise, signal).catch(
      (error: unknown) => signal.aborted || Promise.reject(error),
    );
  } finally {
    over.abort();
    for (const undo of undoings.toReversed()) await undo();
  }
}

async function assemble(
  { options, folder, ...site }: Site,
  { store, shelf }: Ground,
  undoings: (() => unknown)[],
): Promise<Parts> {
  const pacemaker = new Pacemaker();
  const base = {
    ...site,
    store,
    endpoint: new Endpoint(options),
    disk: new DiskGuard(folder.state),
    core: new Tracker(store, pacemaker.now, store.clock.now),
  };
  const { settings, authority, core } = base;
  core.configure(policyOf(settings.current));
  const directory = await Directory.load(store, base.endpoint.isInsecure ? null : authority.pin);
  const staging = await Staging.load(
    shelf,
    base,
    options.database === undefined ? undefined : () => store.confirm(),
  );
  const credentials = new CredentialKeeper(base);
  const workers = await WorkerRegistry.load(base);
  undoings.push(() => workers.close());
  const pools = await Pools.load({ ...base, workers });
  const board = new JobBoard({ ...base, directory, staging, credentials });
  const views = new JobViews({ ...base, workers, pools, board });
  const logs = await LogStore.load(store, base.vault);
  const logCollector = new LogCollector({ ...base, workers, board, views, logs }, options.database === undefined);
  const queues = await Queues.load({ ...base, board });
  const parts = {
    ...base,
    directory,
    staging,
    credentials,
    workers,
    pools,
    board,
    logs,
    logCollector,
    views,
    queues,
  };
  const metrics = new Metrics(parts);
  await redactHistory(parts, options.database === undefined ? "sqlite" : "postgres");
  await board.recover();
  workers.startTimers();
  undoings.push(pacemaker.start(() => (core.tick(), credentials.tick())));
  return { ...parts, metrics, control: new JobControl(parts), submissions: new Submissions({ ...parts, metrics }) };
}
