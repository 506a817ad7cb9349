import type { YarnClusterSource } from "../../hadoop/yarn-rest/cluster-source.ts";
import { isFinalState } from "../../model/job-status.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { countJobsByState } from "../db/job-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import type { Queues } from "../jobs/queues.ts";
import type { WorkerRegistry } from "../workers/registry.ts";
import type { ClusterUsage } from "./cluster-usage.ts";

interface YarnSourceDependencies {
  database: TrackerDatabase;
  settings: SettingsFile;
  liveJobs: LiveJobRegistry;
  jobQueries: JobQueryService;
  queues: Queues;
  workers: WorkerRegistry;
  usage: ClusterUsage;
}

/** Gives the routes of YARN's ResourceManager, in src/hadoop/yarn-rest, their view of this tracker. */
export function createYarnSource(deps: YarnSourceDependencies): YarnClusterSource {
  const { database, settings, liveJobs, jobQueries, queues, workers, usage } = deps;
  return {
    term: database.cluster.term,
    hasQueue: (name) => settings.current.queues.has(name),
    listJobs: (user, filter) => jobQueries.list(user, filter),
    getJobSummary: async (user, id) => jobQueries.summaryOf(await jobQueries.findAuthorized(user, "view", id)),
    getJobDetails: (user, id) => jobQueries.details(user, id),
    countStoredJobs: () => countJobsByState(database.db),
    countUnfinishedJobs() {
      const unfinished = liveJobs.all().filter(({ record }) => !isFinalState(record.state));
      const started = unfinished.filter(({ record }) => record.startedAt !== null);
      return { all: unfinished.length, started: started.length };
    },
    countWaitingTasks: () =>
      [...queues.loads().values()].reduce((sum, { tasks }) => sum + tasks.maps.waiting + tasks.reduces.waiting, 0),
    listRunningTasks: () => liveJobs.all().flatMap(({ record }) => usage.runningTasksOf(record)),
    listRunningTasksOf(id) {
      const live = liveJobs.get(id);
      return live ? usage.runningTasksOf(live.record) : null;
    },
    listWorkers() {
      const silences = new Map(workers.vitals().map(({ name, silentMs }) => [name, silentMs]));
      return workers.list().map((worker) => ({ ...worker, silentMs: silences.get(worker.name) }));
    },
  };
}
