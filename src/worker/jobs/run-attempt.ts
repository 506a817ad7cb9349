// One attempt on a worker: lease the job's files, wait for resources, run the attempt in a runner, and give all back.

import type { CacheLease, DependencyCache } from "../../cache/cache.ts";
import type { AttemptOutcome, TaskWork } from "../../model/attempts/task-work.ts";
import { errorFromFailure, hasErrorCode, systemErrorCode, toFailure } from "../../model/errors.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import type { LocalizedFile, WorkerCommand, WorkerToRunnerMessage } from "../../protocol/messages.ts";
import { waitForSpawnTurn } from "../../system/processes/spawn-queue.ts";
import { assertDefined } from "../../util/assert.ts";
import { unlessAborted } from "../../util/deferred.ts";
import type { MapOutputBroadcaster } from "../runners/map-output-broadcaster.ts";
import type { WorkerJobContext } from "./job-context.ts";
import type { ResourceAllocation, ResourceAllocator } from "./resource-allocator.ts";
import type { RunnerPool } from "./runner-pool.ts";
import { attemptTimeoutsFor, isUserTask, superviseAttempt, type WorkerAttempt } from "./supervision.ts";

const WAIT_STATUS_INTERVAL_MS = 250;

/** The abort reason of an attempt that was killed, as opposed to one that failed. */
export const KILLED = Symbol("killed");

export type LaunchCommand = WorkerCommand & { kind: "launch" };
type RunCommand = WorkerToRunnerMessage & { kind: "run" };

/** The parts of a worker that all of its attempts share. */
export interface AttemptServices {
  runners: RunnerPool;
  allocator: ResourceAllocator;
  cache(): Promise<DependencyCache>;
  /** False if the worker does not assign GPUs, so that a task's environment decides which GPUs it sees. */
  assignsGpus: boolean;
  defaultGraceMs: number;
}

export interface OpenJob {
  /** Rejects if the job cannot run on this worker. */
  context: Promise<WorkerJobContext>;
  mapOutputs: MapOutputBroadcaster;
}

/** Runs an attempt, and never rejects. Afterwards the attempt has no process, lease or resource left. */
export async function runAttempt(
  services: AttemptServices,
  openJob: OpenJob | undefined,
  { work, resources }: LaunchCommand,
  attempt: WorkerAttempt,
): Promise<AttemptOutcome> {
  const { phaseTimer } = attempt;
  const { signal } = attempt.abortController;
  let lease: CacheLease | undefined;
  let allocated: ResourceAllocation | undefined;
  try {
    const { context, mapOutputs } = assertDefined(openJob, "a job is opened before its first launch");
    const jobContext = await unlessAborted(context.catch(throwAsWorkerFault), signal);
    if (runsUserCode(jobContext, work) && jobContext.job.spec.files.length > 0) {
      phaseTimer.enter("download");
      const cache = await unlessAborted(services.cache(), signal);
      lease = await leaseFiles(cache, jobContext, attempt);
      await checkSourceVersions(jobContext, lease, attempt);
      phaseTimer.enter("wait");
    }
    allocated = await services.allocator.allocate(resources, signal);
    phaseTimer.enter("work");
    const variables: Record<string, string> = {};
    if (services.assignsGpus) variables.CUDA_VISIBLE_DEVICES = allocated.gpus.join(",");
    const command: RunCommand = {
      kind: "run",
      attempt: attempt.id,
      work,
      files: lease ? localizedFilesOf(jobContext, lease) : [],
      allocation: { memoryBytes: resources.memory || null, variables },
    };
    return await runInRunner(services, jobContext, mapOutputs, command, attempt);
  } catch (error) {
    return error === KILLED ? { kind: "killed" } : { kind: "failed", failure: toFailure(error) };
  } finally {
    allocated?.release();
    lease?.release(); // Not in an abort listener, because a dying program may still be reading the files.
  }
}

/**
 * Leases the job's files from the cache, and meanwhile shows in the attempt's status what it is waiting for. The
 * attempt has no runner yet, so killing it during the wait wastes no runner.
 */
async function leaseFiles(
  cache: DependencyCache,
  { cacheContext }: WorkerJobContext,
  attempt: WorkerAttempt,
): Promise<CacheLease> {
  let lastReported: string | undefined;
  const reportWait = (waitsFor: string | undefined) => {
    if (waitsFor === lastReported) return;
    lastReported = waitsFor;
    attempt.emit({
      kind: "progress",
      progress: { fraction: 0, scratchBytes: 0, status: "", stderrTail: "", waitsFor },
    });
  };
  const statusTimer = setInterval(
    () => reportWait(cache.describeWait(attempt.id, cacheContext)),
    WAIT_STATUS_INTERVAL_MS,
  );
  try {
    return await cache.acquire(attempt.id, cacheContext, attempt.abortController.signal);
  } catch (error) {
    if (hasErrorCode(error, "DISK_FULL") || systemErrorCode(error)) throwAsWorkerFault(error);
    throw error;
  } finally {
    clearInterval(statusTimer);
    reportWait(undefined);
  }
}

/**
 * Checks that the leased files have the versions that the job's other attempts saw. On a cluster, the tracker picks the
 * versions. A local job pins them itself, and needs the check because an evicted file may be fetched again changed.
 */
function checkSourceVersions(
  { versionPin, tenancy }: WorkerJobContext,
  { versions }: CacheLease,
  attempt: WorkerAttempt,
): Promise<void> {
  const propose = () => {
    if (tenancy.cluster) attempt.emit({ kind: "sources", versions });
    else versionPin.pin(versions);
  };
  return versionPin.check(versions, propose, attempt.abortController.signal);
}

function localizedFilesOf({ job }: WorkerJobContext, { paths }: CacheLease): LocalizedFile[] {
  return paths.map((path, index) => ({ name: job.spec.files[index]!.name, path }));
}

async function runInRunner(
  { runners, defaultGraceMs }: AttemptServices,
  jobContext: WorkerJobContext,
  mapOutputs: MapOutputBroadcaster,
  command: RunCommand,
  attempt: WorkerAttempt,
): Promise<AttemptOutcome> {
  const { signal } = attempt.abortController;
  if (!runners.hasRunnerFor(jobContext)) {
    await waitForSpawnTurn();
    signal.throwIfAborted();
  }
  const runner = blameWorkerForErrors(() => runners.acquire(jobContext));
  try {
    if (runsUserCode(jobContext, command.work)) blameWorkerForErrors(() => jobContext.makeFolders(runner));
    if (command.work.kind === "reduce") mapOutputs.subscribe(runner.process);
    const timeouts = attemptTimeoutsFor(jobContext.job.spec, command.work, defaultGraceMs);
    const outcome = await superviseAttempt(runner.process, command, attempt, timeouts);
    signal.throwIfAborted();
    runners.release(runner);
    return outcome;
  } catch (error) {
    await jobContext.disposeRunner(runner, attempt.id);
    throw error;
  }
}

function runsUserCode({ job }: WorkerJobContext, work: TaskWork): boolean {
  return isUserTask(work) || traitsOf(job.spec).lifecycleTasksWithUserCode.includes(work.kind);
}

/**
 * Rethrows an error as the worker's fault, so that the task moves to another worker and this one gets no more of
 * the job.
 */
function throwAsWorkerFault(error: unknown): never {
  throw errorFromFailure({ ...toFailure(error), isWorkersFault: true });
}

function blameWorkerForErrors<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    return throwAsWorkerFault(error);
  }
}
