// A tracker for as long as it leads: from taking up what the database holds to letting go of its workers.

import { unlessAborted } from "../util/deferred.ts";
import { isLoopback } from "../net/addresses.ts";
import { auditEntry, TRACKER_ACTOR } from "./auth/audit.ts";
import { EncryptedPoolStore } from "./workers/pool-store.ts";
import { UserStore } from "./auth/user-store.ts";
import { DiskSpaceGuard } from "./admission/disk-space-guard.ts";
import { SubmissionService } from "./admission/submission-service.ts";
import { CredentialManager } from "./credentials/credential-manager.ts";
import { serveApi } from "./http/server.ts";
import { LiveJobRegistry } from "./jobs/live-jobs.ts";
import { JobControl } from "./jobs/control.ts";
import { JobQueryService } from "./jobs/query-service.ts";
import { LogCollector } from "./logs/collector.ts";
import { LogStore } from "./logs/log-store.ts";
import { TrackerMetrics } from "./metrics/metrics.ts";
import type { Parts } from "./parts.ts";
import { Autoscaler } from "../autoscale/autoscaler.ts";
import { Queues } from "./jobs/queues.ts";
import { toSchedulingPolicy } from "./config/scheduling-policy.ts";
import { reloadSettingsInBackground } from "./config/reload.ts";
import type { BlobStore } from "./staging/blob-store.ts";
import { StagingArea } from "./staging/staging-area.ts";
import { redactHistory } from "./db/redact-history.ts";
import type { TrackerDatabase } from "./db/tracker-database.ts";
import { Tracker } from "../tracker/tracker.ts";
import { WorkerRegistry } from "./workers/registry.ts";
import { TrackerEndpoint } from "./endpoint.ts";
import { loadOrIssueBootstrapTokens, type BootstrapTokens } from "./auth/bootstrap-tokens.ts";
import type { TrackerFolder } from "./tracker-folder.ts";
import { runHousekeeping } from "./housekeeping.ts";
import { SchedulerClock } from "./scheduler-clock.ts";
import type { TrackerOptions } from "./service.ts";

/** What a tracker has whether it leads or not. */
export interface TrackerContext extends Pick<Parts, "log" | "settings" | "authority" | "vault"> {
  options: TrackerOptions;
  folder: TrackerFolder;
}

/** What depends on its kind of database. */
interface TrackerBackend {
  store: TrackerDatabase;
  blobStore: BlobStore;
  listen: (endpoint: TrackerEndpoint) => Promise<unknown>;
}

export interface LeaderTerm {
  parts: Parts;
  tokens: BootstrapTokens;
  ended: AbortSignal;
}

/** Resolves once the signal has fired, and rejects if the tracker is deposed. */
export async function serveAsLeader(
  context: TrackerContext,
  backend: TrackerBackend,
  onReady: (term: LeaderTerm) => void,
  signal: AbortSignal,
): Promise<void> {
  const [{ options, log, settings, authority, folder }, { store }] = [context, backend];
  // Each step that can fail has its undoing here, to be run last first.
  const disposers: (() => unknown)[] = [() => backend.blobStore.close?.()];
  const termEnded = new AbortController();
  store.leadershipLost.promise.catch(() => {}); // It may come before anything waits for it.
  try {
    const parts = await createComponents(context, backend, disposers);
    const { endpoint } = parts;
    await Promise.all([serveApi(parts), endpoint.renewCertificate(authority, settings.current)]);
    const tokens = await loadOrIssueBootstrapTokens(folder.root, parts, options.database !== undefined);
    // Before anything that may wait for a database which has gone, so that workers are free to find the next leader.
    termEnded.signal.addEventListener("abort", () => endpoint.close());
    await backend.listen(endpoint);
    const backgroundTasks = [
      runHousekeeping(parts, termEnded.signal),
      options.whileLeading?.(termEnded.signal) ?? Promise.resolve(),
    ];
    disposers.push(
      () => Promise.all(backgroundTasks),
      settings.watch(() => reloadSettingsInBackground(parts)),
      parts.pools.start({ urls: endpoint.urls.split(","), token: tokens.worker }),
    );

    if (!endpoint.isSecure && !isLoopback(options.listen.host))
      log.warn("there is no TLS: tokens and data cross the network in the clear");
    if (endpoint.isOnLoopbackByName)
      log.warn(
        `${options.listen.host} leads to loopback here, so no other machine can connect: listen on 0.0.0.0, and give the name to --advertise`,
      );
    log.info({ url: endpoint.url, epoch: store.cluster.epoch, unfinishedJobs: parts.board.all().length }, "ready");
    if (!signal.aborted) onReady({ parts, tokens, ended: termEnded.signal });
    await unlessAborted(store.leadershipLost.promise, signal).catch(
      (error: unknown) => signal.aborted || Promise.reject(error),
    );
  } finally {
    termEnded.abort();
    for (const dispose of disposers.toReversed()) await dispose();
  }
}

async function createComponents(
  { options, folder, ...context }: TrackerContext,
  { store, blobStore }: TrackerBackend,
  disposers: (() => unknown)[],
): Promise<Parts> {
  const schedulerClock = new SchedulerClock();
  const base = {
    ...context,
    store,
    endpoint: new TrackerEndpoint(options),
    disk: new DiskSpaceGuard(folder.state),
    core: new Tracker(store, schedulerClock.now, store.clock.now),
  };
  const { settings, authority, core } = base;
  core.configure(toSchedulingPolicy(settings.current));
  const directory = await UserStore.load(store, base.endpoint.isInsecure ? null : authority.pin);
  const staging = await StagingArea.load(
    blobStore,
    base,
    options.database === undefined ? undefined : () => store.confirmLeadership(),
  );
  const credentials = new CredentialManager(base);
  const workers = await WorkerRegistry.load(base);
  disposers.push(() => workers.close());
  const pools = await Autoscaler.load({
    log: base.log,
    clusterId: store.cluster.id,
    workers,
    audit: (action, pool, detail) => store.tryWrite({ audit: auditEntry(TRACKER_ACTOR, action, pool, detail) }),
    configuredPools: () => settings.current.pools,
    scheduler: core.demandView,
    poolStore: new EncryptedPoolStore(store, base.vault),
  });
  const board = new LiveJobRegistry({ ...base, directory, staging, credentials });
  const views = new JobQueryService({ ...base, workers, pools, board });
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
  const metrics = new TrackerMetrics(parts);
  await redactHistory(parts, options.database === undefined ? "sqlite" : "postgres");
  await board.recover();
  workers.startTimers();
  disposers.push(schedulerClock.start(() => (core.tick(), credentials.tick())));
  return {
    ...parts,
    metrics,
    control: new JobControl(parts),
    submissions: new SubmissionService({ ...parts, metrics }),
  };
}
