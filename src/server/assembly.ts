// The composition root: builds the services of a leading tracker, and gives each one exactly what it needs.
//
// A service is given only services that are built before it. Where an earlier service must tell a later one something,
// it takes a callback.

import { Autoscaler } from "../autoscale/autoscaler.ts";
import { RESOURCE_MANAGER_ROOT, resourceManagerRoutes } from "../hadoop/yarn-rest/routes.ts";
import type { SubmittedJob } from "../model/attempts/task-work.ts";
import { API_ROOT } from "../protocol/api.ts";
import { Tracker } from "../tracker/tracker.ts";
import { AdmissionController } from "./admission/controller.ts";
import { DuplicateResolver } from "./admission/duplicates.ts";
import { JobIdIssuer } from "./admission/job-id-issuer.ts";
import { RerunService } from "./admission/rerun-service.ts";
import { SubmissionService } from "./admission/submission-service.ts";
import { auditEntry, TRACKER_ACTOR } from "./auth/audit.ts";
import { BrowserSessionStore } from "./auth/browser-sessions.ts";
import { UserStore } from "./auth/user-store.ts";
import { toSchedulingPolicy } from "./config/scheduling-policy.ts";
import type { TrackerContext } from "./context.ts";
import { CredentialManager } from "./credentials/credential-manager.ts";
import type { TrackerDatabase } from "./db/tracker-database.ts";
import { DiskSpaceGuard } from "./disk-space-guard.ts";
import { TrackerEndpoint } from "./endpoint.ts";
import { createErrorHandler } from "./http/error-handler.ts";
import { RequestGuard } from "./http/request-guard.ts";
import { callerOf } from "./http/route-helpers.ts";
import { cacheRoutes } from "./http/routes/cache.ts";
import { clusterRoutes } from "./http/routes/cluster.ts";
import { healthRoutes } from "./http/routes/health.ts";
import { insightRoutes } from "./http/routes/insight.ts";
import { jobRoutes } from "./http/routes/jobs.ts";
import { logRoutes } from "./http/routes/logs.ts";
import { pageRoutes } from "./http/routes/page.ts";
import { sessionRoutes } from "./http/routes/sessions.ts";
import { submissionRoutes } from "./http/routes/submission.ts";
import { userRoutes } from "./http/routes/users.ts";
import { workerRoutes } from "./http/routes/worker-link.ts";
import { serveApi, type RoutesByPrefix } from "./http/server.ts";
import { ClusterUsage } from "./insight/cluster-usage.ts";
import { JobInsight } from "./insight/job-insight.ts";
import { ShareHistory } from "./insight/share-history.ts";
import { WaitExplainer } from "./insight/wait-explainer.ts";
import { createYarnSource } from "./insight/yarn-source.ts";
import { JobControl } from "./jobs/control.ts";
import { JobHistory } from "./jobs/history.ts";
import { LiveJobRegistry } from "./jobs/live-jobs.ts";
import { JobQueryService } from "./jobs/query-service.ts";
import { Queues } from "./jobs/queues.ts";
import { JobReservations } from "./jobs/reservations.ts";
import { LogCollector } from "./logs/collector.ts";
import { JobLogService } from "./logs/log-service.ts";
import { LogStore } from "./logs/log-store.ts";
import { WorkerLogReader } from "./logs/worker-log-reader.ts";
import { Housekeeper } from "./maintenance/housekeeper.ts";
import { redactHistory } from "./maintenance/redact-history.ts";
import { SettingsReloader } from "./maintenance/settings-reloader.ts";
import { releaseUserName } from "./maintenance/user-name-reuse.ts";
import { TrackerMetrics } from "./metrics/metrics.ts";
import { SchedulerClock } from "./scheduler-clock.ts";
import type { BlobStore } from "./staging/blob-store.ts";
import { StagingArea } from "./staging/staging-area.ts";
import {
  WorkerConnection,
  type WorkerConnectionDependencies,
  type AcceptedSocket,
} from "./worker-link/connection.ts";
import { buildJobGrant } from "./worker-link/job-grant.ts";
import { RefusalDeduplicator } from "./worker-link/refusal-deduplicator.ts";
import { WorkerCaches } from "./workers/caches.ts";
import { WorkerPeers } from "./workers/peers.ts";
import { EncryptedPoolStore } from "./workers/pool-store.ts";
import { WorkerRegistry } from "./workers/registry.ts";

/** Where a tracker keeps its state. */
export interface TrackerStorage {
  database: TrackerDatabase;
  blobStore: BlobStore;
}

/** The services that start and end a term. */
export interface Leader {
  endpoint: TrackerEndpoint;
  users: UserStore;
  liveJobs: LiveJobRegistry;
  workers: WorkerRegistry;
  autoscaler: Autoscaler;
  settingsReloader: SettingsReloader;
  housekeeper: Housekeeper;
}

/**
 * Builds the services and recovers the unfinished jobs. The endpoint does not listen yet. Whatever has to be stopped is
 * passed to `atTermEnd` as soon as it has started, so that a failure halfway leaves nothing running.
 */
export async function assembleLeader(
  { options, folder, log, settings, authority, vault }: TrackerContext,
  { database, blobStore }: TrackerStorage,
  atTermEnd: (dispose: () => unknown) => void,
): Promise<Leader> {
  const isSqlite = options.database === undefined;
  const endpoint = new TrackerEndpoint(options);
  const disk = new DiskSpaceGuard(folder.state);
  const schedulerClock = new SchedulerClock();
  const tracker = new Tracker(database, schedulerClock.now, database.clock.now);
  tracker.configure(toSchedulingPolicy(settings.current));

  // Users, and their files and credentials.
  const users = await UserStore.load(database, endpoint.isInsecure ? null : authority.pin);
  const sessions = await BrowserSessionStore.load({ database, users });
  const confirmLeadership = isSqlite ? undefined : () => database.confirmLeadership();
  const staging = await StagingArea.load({ blobStore, settings, disk, log, confirmLeadership });
  const credentials = new CredentialManager({ log, database, settings, vault, tracker });

  // Jobs.
  const reservations = new JobReservations(staging);
  const liveJobs = new LiveJobRegistry({
    log,
    database,
    settings,
    vault,
    users,
    reservations,
    tracker,
    credentials,
  });
  const jobQueries = new JobQueryService({ database, settings, endpoint, liveJobs, vault });
  const jobControl = new JobControl({ database, tracker, liveJobs, jobQueries });
  const jobHistory = new JobHistory({ database, jobQueries, staging });
  const queues = await Queues.load({ database, settings, liveJobs, reservations });

  // Workers and pools.
  const peers = new WorkerPeers(vault, authority);
  const workers = await WorkerRegistry.load({ log, database, settings, peers, tracker });
  atTermEnd(() => workers.close());
  const caches = new WorkerCaches({ workers, database, liveJobs, users });
  const autoscaler = await Autoscaler.load({
    log,
    clusterId: database.cluster.id,
    workers,
    audit: (action, pool, detail) => database.tryWrite({ audit: auditEntry(TRACKER_ACTOR, action, pool, detail) }),
    configuredPools: () => settings.current.pools,
    scheduler: tracker.demandView,
    poolStore: new EncryptedPoolStore(database, vault),
  });

  // The logs of attempts.
  const logStore = await LogStore.load(database, vault);
  const workerLogs = new WorkerLogReader(workers);
  const databaseDisk = isSqlite ? disk : null;
  const logCollector = new LogCollector({
    log,
    database,
    databaseDisk,
    settings,
    tracker,
    workerLogs,
    liveJobs,
    logStore,
  });
  const logService = new JobLogService({ database, jobQueries, workerLogs, logStore, settings });

  // The tracker's end of the workers' connections.
  const refusals = new RefusalDeduplicator();
  const grantFor = (job: SubmittedJob) => buildJobGrant(job, users, vault, settings.current);
  const linkDependencies: WorkerConnectionDependencies = {
    log,
    database,
    settings,
    endpoint,
    authority,
    users,
    tracker,
    workers,
    peers,
    liveJobs,
    logCollector,
    refusals,
    grantFor,
  };
  const acceptWorker = (accepted: AcceptedSocket) => new WorkerConnection(accepted, linkDependencies).serve();

  // Monitoring.
  const usage = new ClusterUsage({ settings, liveJobs, workers });
  const shareHistory = new ShareHistory(() => usage.queueShares());
  const jobInsight = new JobInsight({ database, liveJobs, jobQueries });
  const waitExplainer = new WaitExplainer({ jobQueries, tracker, workers, autoscaler });
  const yarnSource = createYarnSource({ database, settings, liveJobs, jobQueries, queues, workers, usage });
  const metrics = new TrackerMetrics({ settings, database, queues, workers, autoscaler, staging, logStore, usage });
  liveJobs.onJobEnded((job, state) => metrics.countEnded(job.spec.queue, state));

  // Admission.
  const admission = new AdmissionController({
    settings,
    queues,
    staging,
    reservations,
    jobQueries,
    credentials,
    disk,
  });
  const duplicates = new DuplicateResolver({ database, jobQueries, jobHistory, liveJobs });
  const onJobAccepted = (job: SubmittedJob) => metrics.countAccepted(job.spec.queue);
  const jobIds = new JobIdIssuer({ database, vault, users, settings, disk });
  const submissions = new SubmissionService({
    database,
    vault,
    admission,
    jobIds,
    duplicates,
    staging,
    credentials,
    reservations,
    liveJobs,
    jobQueries,
    jobHistory,
    onJobAccepted,
  });
  const reruns = new RerunService({ database, jobQueries, jobHistory, staging, submissions });

  // Maintenance.
  const settingsReloader = new SettingsReloader({ log, database, settings, liveJobs, workers, tracker });
  const housekeeper = new Housekeeper({
    log,
    database,
    settings,
    endpoint,
    authority,
    staging,
    workers,
    users,
    logStore,
  });
  const releaseName = (name: string, formerName: string) =>
    releaseUserName({ database, liveJobs, staging, logStore }, name, formerName);

  // Recovery. The order matters: history is redacted before any job is read, and jobs return before workers time out.
  await redactHistory({ log, database, jobQueries }, isSqlite ? "sqlite" : "postgres");
  await liveJobs.recover();
  workers.startTimers();
  const stopClock = schedulerClock.start(() => {
    tracker.tick();
    credentials.tick();
  });
  atTermEnd(stopClock);
  shareHistory.start();
  atTermEnd(() => shareHistory.stop());

  // The HTTP API.
  const guard = new RequestGuard({ settings, endpoint, disk, users, sessions, workers });
  const onError = createErrorHandler({ log, database, guard, metrics });
  const routesByPrefix: RoutesByPrefix = {
    "": [(api) => healthRoutes(api, { database, disk, metrics }), (api) => pageRoutes(api, endpoint)],
    [API_ROOT]: [
      (api) => submissionRoutes(api, { submissions, jobIds, staging, users }),
      (api) => jobRoutes(api, { jobQueries, jobControl, jobHistory, reruns, waitExplainer }),
      (api) => logRoutes(api, { jobQueries, logService }),
      (api) => insightRoutes(api, { jobInsight, jobQueries, liveJobs, workers, usage, shareHistory }),
      (api) => clusterRoutes(api, { database, queues, workers, autoscaler, settingsReloader }),
      (api) => cacheRoutes(api, caches),
      (api) => userRoutes(api, { users, jobControl, releaseName }),
      (api) => workerRoutes(api, { workers, liveJobs, staging, acceptWorker }),
      (api) => sessionRoutes(api, { endpoint, sessions }),
    ],
    [RESOURCE_MANAGER_ROOT]: [(api) => resourceManagerRoutes(api, yarnSource, (request) => callerOf(request).user)],
  };
  await Promise.all([
    serveApi({ endpoint, guard, onError, routesByPrefix }),
    endpoint.renewCertificate(authority, settings.current),
  ]);

  return { endpoint, users, liveJobs, workers, autoscaler, settingsReloader, housekeeper };
}
