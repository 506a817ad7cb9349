import { randomUUID } from "node:crypto";
import { dirname, join } from "node:path";
import type { CacheJobContext } from "../../cache/file-resolver.ts";
import { applyRenewedCredentials, type StoreAccessMap } from "../../model/store-access.ts";
import { attemptProcessTag, type AttemptId } from "../../model/ids.ts";
import type { RunnerClusterInfo, RunnerFolders } from "../../protocol/messages.ts";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { traitsOf, isDataJob } from "../../model/job-kinds.ts";
import { stdoutTimingOf } from "../../model/spec-queries.ts";
import { removeTreeInBackground } from "../../storage/local-fs/file-operations.ts";
import { makeAccountFolder, makeTraverseOnlyFolder, removeTaskTree } from "../../system/task-files.ts";
import { inheritedTaskEnvironment } from "../environment.ts";
import type { LauncherProcess } from "../launcher/launcher-process.ts";
import type { RunnerProcess } from "../runners/runner-process.ts";
import { SourceVersionPin } from "./source-version-pin.ts";

/** A runner that has been assigned to a job. */
export interface JobRunner {
  jobContext: WorkerJobContext;
  process: RunnerProcess;
  folders: RunnerFolders;
  hasFolders: boolean;
}

/** How a job runs on a worker: its OS account, its access to the cache and the cluster, and where its stdout goes. */
export interface JobTenancy extends Omit<CacheJobContext, "job"> {
  cluster: RunnerClusterInfo | null;
  /** The folder for commands' stdout, which outlasts the job. */
  commandOutputs: string;
}

export const mapOutputFolderIn = (jobDirectory: string): string => join(jobDirectory, "maps");

/** All that one job has on a worker: a folder, and runners that serve no other job. */
export class WorkerJobContext {
  readonly job: SubmittedJob;
  readonly tenancy: JobTenancy;
  /** The cache tells jobs apart by the identity of this object. */
  readonly cacheContext: CacheJobContext;
  readonly versionPin: SourceVersionPin;
  readonly #directory: string;
  readonly #launcher: LauncherProcess;
  readonly #pendingDisposals = new Set<Promise<void>>();
  readonly #runners = new Set<RunnerProcess>();
  readonly #tag: string;
  #runnersStarted = 0;

  /** The launcher must be that of the tenancy's account. */
  constructor(
    job: SubmittedJob,
    tenancy: JobTenancy,
    directory: string,
    launcher: LauncherProcess,
    workerTag: string,
  ) {
    this.#tag = `${workerTag}${randomUUID()}/`;
    this.job = job;
    this.tenancy = tenancy;
    this.cacheContext = { ...tenancy, job };
    this.versionPin = new SourceVersionPin(job.spec.files);
    this.#directory = directory;
    this.#launcher = launcher;
  }

  assignRunner(process: RunnerProcess): JobRunner {
    const { account, cluster, commandOutputs } = this.tenancy;
    const scratch = join(this.#directory, `runner-${this.#runnersStarted}`);
    this.#runnersStarted++;
    const folders = { scratch, mapOutputs: mapOutputFolderIn(this.#directory), commandOutputs };
    const environment = { ...inheritedTaskEnvironment(account), TMPDIR: join(scratch, "tmp") };
    process.assign(
      { kind: "job", job: this.job, tag: this.#tag, folders, environment, account, cluster },
      this.#launcher,
    );
    this.#runners.add(process);
    return { jobContext: this, process, folders, hasFolders: false };
  }

  renewCredentials(stores: StoreAccessMap): void {
    applyRenewedCredentials(this.job.spec.stores, stores);
    for (const runner of this.#runners) runner.send({ kind: "renewCredentials", stores });
  }

  /** Creates a runner's folders. Only attempts that run user code need them, so an abort works on a full disk. */
  makeFolders(runner: JobRunner): void {
    if (runner.hasFolders) return;
    const { scratch, mapOutputs, commandOutputs } = runner.folders;
    const { spec } = this.job;
    const printsResult = stdoutTimingOf(spec) !== null;
    const results = [...(printsResult ? [commandOutputs] : []), ...(isDataJob(spec) ? [mapOutputs] : [])];
    for (const parentFolder of new Set([this.#directory, ...results.map(dirname)]))
      makeTraverseOnlyFolder(parentFolder);
    // `tmp` is made before its parent is given to the job's account, which could otherwise put a link in its place.
    for (const folder of [join(scratch, "tmp"), scratch, ...results])
      makeAccountFolder(this.tenancy.account, folder);
    runner.hasFolders = true;
  }

  /** Ends a runner, and the processes of the attempt that it did not finish, if there is one. */
  disposeRunner(runner: JobRunner, attempt?: AttemptId): Promise<void> {
    this.#runners.delete(runner.process);
    const killPrograms = async () => {
      if (attempt) await this.#launcher.killTasks(attemptProcessTag(this.#tag, attempt), runner.process.marks);
    };
    const runnerKilled = runner.process.kill();
    // A runner that starts programs itself could start another at any time, so it must be dead first. Otherwise the
    // programs are killed at once, before they see their pipes close and exit, which would hide their descendants.
    const programsKilled = traitsOf(this.job.spec).runnerStartsPrograms
      ? runnerKilled.then(killPrograms)
      : killPrograms();
    const disposal = Promise.all([runnerKilled, programsKilled])
      .then(() => this.#remove(runner.folders.scratch))
      .catch(() => {}) // What is left is removed with the job's folder.
      .finally(() => this.#pendingDisposals.delete(disposal));
    this.#pendingDisposals.add(disposal);
    return disposal;
  }

  /** Ends the job's processes and removes its folder. No attempt may be running. */
  async dispose(idle: JobRunner[]): Promise<void> {
    const runners = idle.map((runner) => runner.process.kill());
    await Promise.all([this.#launcher.killTasks(this.#tag), ...this.#pendingDisposals]);
    await Promise.all([...runners, this.#remove(this.#directory)]);
  }

  #remove(path: string): Promise<void> {
    return this.tenancy.account ? removeTaskTree(path) : removeTreeInBackground(path);
  }
}
