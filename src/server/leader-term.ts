// One term of a tracker as leader: from recovering what the database holds to disconnecting from its workers.

import { isLoopback } from "../net/addresses.ts";
import { unlessAborted } from "../util/deferred.ts";
import { assembleLeader, type TrackerStorage } from "./assembly.ts";
import { loadOrIssueBootstrapTokens, type BootstrapTokens } from "./auth/bootstrap-tokens.ts";
import type { TrackerContext } from "./context.ts";
import type { TrackerEndpoint } from "./endpoint.ts";

/** What a term needs that depends on the kind of database. */
interface TermResources extends TrackerStorage {
  /** Makes the endpoint listen, on the port that the tracker had before if it can. */
  listen: (endpoint: TrackerEndpoint) => Promise<unknown>;
}

/** What the tracker's process can do with a term that is ready. */
export interface LeaderTerm {
  endpoint: TrackerEndpoint;
  tokens: BootstrapTokens;
  ended: AbortSignal;
  reloadSettings(): void;
  /** Stops all new work, before the named workers and the pools' workers are ended on purpose. */
  prepareToStop(workerNames: string[]): Promise<void>;
  stopPools(): Promise<void>;
}

/** Leads until the signal fires. Rejects if another tracker takes over. */
export async function serveAsLeader(
  context: TrackerContext,
  { database, blobStore, listen }: TermResources,
  onReady: (term: LeaderTerm) => void,
  signal: AbortSignal,
): Promise<void> {
  const { options, log, settings, vault, folder } = context;
  const disposers: (() => unknown)[] = [() => blobStore.close?.()];
  const termEnded = new AbortController();
  database.leadershipLost.promise.catch(() => {}); // The promise may reject before anything waits for it.
  try {
    const leader = await assembleLeader(context, { database, blobStore }, (dispose) => disposers.push(dispose));
    const { endpoint, users, liveJobs, workers, autoscaler, settingsReloader, housekeeper } = leader;
    const tokens = await loadOrIssueBootstrapTokens(
      folder.root,
      { users, database, vault },
      options.database !== undefined,
    );
    // The endpoint closes before any disposer can wait for an unreachable database, so workers soon try the next
    // leader.
    termEnded.signal.addEventListener("abort", () => endpoint.close());
    await listen(endpoint);

    const backgroundTasks = [
      housekeeper.run(termEnded.signal),
      options.whileLeading?.(termEnded.signal) ?? Promise.resolve(),
    ];
    disposers.push(() => Promise.all(backgroundTasks));
    const stopWatchingSettings = settings.watch(() => settingsReloader.reloadInBackground());
    disposers.push(stopWatchingSettings);
    const stopAutoscaler = autoscaler.start({ urls: endpoint.urls.split(","), token: tokens.worker });
    disposers.push(stopAutoscaler);

    warnAboutAddress(context, endpoint);
    log.info({ url: endpoint.url, epoch: database.cluster.epoch, unfinishedJobs: liveJobs.all().length }, "ready");
    if (signal.aborted) return;
    onReady({
      endpoint,
      tokens,
      ended: termEnded.signal,
      reloadSettings: () => settingsReloader.reloadInBackground(),
      async prepareToStop(workerNames) {
        workers.prepareToStop([...workerNames, ...autoscaler.controllers.flatMap((pool) => pool.workerNames)]);
        await database.flushIgnoringErrors();
      },
      stopPools: () => autoscaler.stopAllWorkers(),
    });
    await unlessAborted(database.leadershipLost.promise, signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
  } finally {
    termEnded.abort();
    for (const dispose of disposers.toReversed()) await dispose();
  }
}

function warnAboutAddress({ options, log }: TrackerContext, endpoint: TrackerEndpoint): void {
  const { host } = options.listen;
  if (!endpoint.isSecure && !isLoopback(host))
    log.warn("there is no TLS: tokens and data cross the network in the clear");
  if (endpoint.isOnLoopbackByName)
    log.warn(
      `${host} leads to loopback here, so no other machine can connect: listen on 0.0.0.0, and give the name to --advertise`,
    );
}
