import { randomUUID } from "node:crypto";
import { dirname, join } from "node:path";
import type { Tenant } from "../cache/needs.ts";
import { takeRenewal, type Accesses } from "../model/access.ts";
import { attemptTag, type AttemptId } from "../model/ids.ts";
import type { ClusterFacts, RunnerFolders } from "../protocol/messages.ts";
import type { Job } from "../model/work.ts";
import { removeTreeInBackground } from "../storage/local-files.ts";
import { makeFolderFor, makePassage, removeTaskTree } from "../system/task-files.ts";
import { allowedEnvironment } from "./environment.ts";
import type { LauncherLink } from "./drivers/launcher-link.ts";
import type { RunnerProcess } from "./runner-process.ts";
import { SourcePin } from "./source-pin.ts";

export interface JobRunner {
  site: JobSite;
  process: RunnerProcess;
  folders: RunnerFolders;
  hasFolders: boolean;
}

/** On what terms a job stays on a worker. */
export interface Tenancy extends Omit<Tenant, "job"> {
  cluster: ClusterFacts | null;
  /** Where commands' stdout goes. It outlasts the job. */
  commandOutputs: string;
}

export const mapOutputsIn = (siteDirectory: string): string => join(siteDirectory, "maps");

/** All that one job has on a worker: a folder, and runners that serve no other job. */
export class JobSite {
  readonly job: Job;
  readonly tenancy: Tenancy;
  readonly tenant: Tenant;
  readonly sources: SourcePin;
  readonly #directory: string;
  readonly #launcher: LauncherLink;
  readonly #scrappings = new Set<Promise<void>>();
  readonly #runners = new Set<RunnerProcess>();
  readonly #tag: string;
  #runnersStarted = 0;

  /** The launcher must be that of the tenancy's account. */
  constructor(job: Job, tenancy: Tenancy, directory: string, launcher: LauncherLink, workerTag: string) {
    this.#tag = `${workerTag}${randomUUID()}/`;
    this.job = job;
    this.tenancy = tenancy;
    this.tenant = { ...tenancy, job };
    this.sources = new SourcePin(job.spec.files);
    this.#directory = directory;
    this.#launcher = launcher;
  }

  adopt(process: RunnerProcess): JobRunner {
    const { account, cluster, commandOutputs } = this.tenancy;
    const own = join(this.#directory, `runner-${this.#runnersStarted++}`);
    const folders = { own, mapOutputs: mapOutputsIn(this.#directory), commandOutputs };
    const environment = { ...allowedEnvironment(account), TMPDIR: join(own, "tmp") };
    process.assign(
      { kind: "job", job: this.job, tag: this.#tag, folders, environment, account, cluster },
      this.#launcher,
    );
    this.#runners.add(process);
    return { site: this, process, folders, hasFolders: false };
  }

  renew(stores: Accesses): void {
    takeRenewal(this.job.spec.stores, stores);
    for (const runner of this.#runners) runner.send({ kind: "renewed", stores });
  }

  /** Only tasks need them. An abort must be able to run on a disk that is full. */
  makeFolders(runner: JobRunner): void {
    if (runner.hasFolders) return;
    const { own, mapOutputs, commandOutputs } = runner.folders;
    const { spec } = this.job;
    const printsResult = spec.kind === "command" || (spec.kind === "typescript" && !spec.output);
    const results = [...(printsResult ? [commandOutputs] : []), ...(spec.kind === "command" ? [] : [mapOutputs])];
    for (const passage of new Set([this.#directory, ...results.map(dirname)])) makePassage(passage);
    // The inner folder comes first, while nobody else can reach it.
    for (const folder of [join(own, "tmp"), own, ...results]) makeFolderFor(this.tenancy.account, folder);
    runner.hasFolders = true;
  }

  /** Ends a runner, and the processes of the attempt that it did not finish, if there is one. */
  scrap(runner: JobRunner, attempt?: AttemptId): Promise<void> {
    this.#runners.delete(runner.process);
    const endPrograms = async () =>
      attempt && this.#launcher.endTagged(attemptTag(this.#tag, attempt), runner.process.marks);
    // A command's runner may still start one. Any other's are best listed before they see their pipes close.
    const killing = runner.process.kill();
    const scrapping = Promise.all([
      killing,
      this.job.spec.kind === "command" ? killing.then(endPrograms) : endPrograms(),
    ])
      .then(() => this.#remove(runner.folders.own))
      .catch(() => {}) // What is left goes with the job's folder.
      .finally(() => this.#scrappings.delete(scrapping));
    this.#scrappings.add(scrapping);
    return scrapping;
  }

  /** No attempt may be running. */
  async clear(idle: JobRunner[]): Promise<void> {
    const runners = idle.map((runner) => runner.process.kill());
    await Promise.all([this.#launcher.endTagged(this.#tag), ...this.#scrappings]);
    await Promise.all([...runners, this.#remove(this.#directory)]);
  }

  #remove(path: string): Promise<void> {
    return this.tenancy.account ? removeTaskTree(path) : removeTreeInBackground(path);
  }
}
