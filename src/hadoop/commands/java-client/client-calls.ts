// Answers the calls of Hadoop's client, which HowdahClient.java passes over the bridge.

import { availableParallelism, hostname } from "node:os";
import { readCompletionEvents } from "../../../client/backend/attempt-source.ts";
import type { BridgeCalls } from "../../../jvm/bridge.ts";
import { hasErrorCode } from "../../../model/errors.ts";
import { jobIdOfAttempt, type AttemptId, type JobId } from "../../../model/ids.ts";
import type { JobSummary } from "../../../model/job-status.ts";
import type { CompletionEvent, WorkerInfo, WorkerState } from "../../../protocol/api.ts";
import { nodeIdOf } from "../../../protocol/yarn.ts";
import { ACTIVE_APPLICATION_STATES, KILL_WAIT_MS, type HadoopBackend } from "../backend.ts";
import { listQueueRights, listQueueRows } from "../mapred-queue.ts";
import { parseHadoopPriority } from "../../streaming/submit-options.ts";
import type { JavaSubmission } from "../../java/spec/java-spec.ts";
import type { DriverSession } from "./driver-session.ts";
import { describeCompletionEvent, describeFailure, describeJob, describeTasks } from "./reports.ts";

export function createClientCalls(backend: HadoopBackend, session: DriverSession): BridgeCalls {
  const { jobs } = backend;
  const describe = (job: JobSummary) => describeJob(job, session.jobFileOf(job.id));
  const getDetails = async (job: JobId) => session.find(job)?.details ?? jobs.get(job);

  async function listEvents(job: JobId, from: number, limit: number): Promise<CompletionEvent[]> {
    const followed = session.find(job);
    if (followed) return followed.events.slice(from, from + limit);
    const events = [];
    for await (const event of readCompletionEvents(jobs.attemptsOf(job), { from })) {
      if (events.length === limit) break;
      events.push(event);
    }
    return events;
  }

  return {
    getStagingFolder: () => session.nextStagingFolder(),
    reserveJobId: () => session.reserveJobId(),
    submitJob: async (submission: JavaSubmission) => describe(await session.submit(submission)),

    async getJobStatus(job: JobId) {
      const details = session.find(job)?.details ?? (await backend.findJob(job));
      return details && describe(details);
    },
    listJobs: async () => (await backend.findJobs({ states: [] })).map(describe),
    getJobCounters: async (job: JobId) => (await getDetails(job)).counters,

    async getCompletionEvents(job: JobId, from: number, limit: number) {
      const { trackingUrl } = await getDetails(job);
      const events = await listEvents(job, from, limit);
      return events.map((event) => describeCompletionEvent(event, trackingUrl));
    },

    async getTaskReports(job: JobId, type: string) {
      const kind = type.toLowerCase();
      if (kind !== "map" && kind !== "reduce") return [];
      return describeTasks(await getDetails(job), kind, await jobs.attemptsOf(job).list());
    },

    async getTaskDiagnostics(id: AttemptId) {
      const job = jobIdOfAttempt(id);
      const attempts =
        session.find(job)?.events.map(({ attempt }) => attempt) ?? (await jobs.attemptsOf(job).list());
      const failure = attempts.findLast((attempt) => attempt.id === id)?.failure;
      return failure ? [describeFailure(failure)] : [];
    },

    async killJob(job: JobId) {
      await jobs.kill(job, { waitMs: KILL_WAIT_MS });
      // A driver expects the job's next status to say that it was killed.
      await session.find(job)?.ended;
    },

    async killAttempt(attempt: AttemptId, countsAsFailure: boolean) {
      try {
        await backend.cluster.jobs[countsAsFailure ? "failAttempt" : "killAttempt"](attempt);
        return true;
      } catch (error) {
        if (hasErrorCode(error, "NOT_FOUND", "CONFLICT")) return false;
        throw error;
      }
    },

    async setJobPriority(job: JobId, priority: string) {
      // A local job has no other job to go before.
      if (!backend.isLocal) await backend.cluster.jobs.setPriority(job, parseHadoopPriority(priority));
    },

    describeCluster: async () =>
      backend.isLocal ? describeThisMachine() : describeWorkers(await backend.cluster.workers.list()),

    async listQueues() {
      const queues = await listQueueRows(backend);
      const { rightsByQueue } = await listQueueRights(backend, queues);
      const activeJobs = await backend.findJobs({ states: ACTIVE_APPLICATION_STATES });
      return queues.map(({ name, state, scheduling }) => ({
        name,
        state,
        schedulingInfo: scheduling,
        jobs: activeJobs.filter(({ queue }) => queue === name).map(describe),
        allowedOperations: rightsByQueue.get(name) ?? [],
      }));
    },
  };
}

function describeThisMachine() {
  return {
    runningTasks: 0,
    slots: availableParallelism(),
    activeWorkers: [`tracker_${hostname()}`],
    blockedWorkers: [],
  };
}

function describeWorkers(workers: WorkerInfo[]) {
  const inStates = (...states: WorkerState[]) => workers.filter(({ state }) => states.includes(state));
  const nameOf = (worker: WorkerInfo) => `tracker_${nodeIdOf(worker)}`;
  const active = inStates("ACTIVE", "DRAINING");
  return {
    runningTasks: active.reduce((sum, worker) => sum + worker.runningTasks, 0),
    slots: active.reduce((sum, worker) => sum + worker.slots, 0),
    activeWorkers: active.map(nameOf),
    blockedWorkers: inStates("SET_ASIDE").map(nameOf),
  };
}
