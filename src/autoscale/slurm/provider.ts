import { mkdir, open, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { KiB } from "../../model/limits.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { summarizeLogTail } from "../log-tail.ts";
import type { PoolAllocation, JoinVariables, PoolProvider, PoolIdentity, SlurmPoolSettings } from "../provider.ts";
import { runSlurmCommand } from "./commands.ts";
import { parseSqueueOutput, SQUEUE_FORMAT } from "./squeue.ts";
import { buildSbatchArgs, buildWorkerScript } from "./sbatch.ts";

const LOG_TAIL_BYTES = 8 * KiB;
const LOG_RETENTION_MS = 7 * 86_400_000;

/** Runs each worker as a batch job. A pool finds its jobs by their shared name. */
export class SlurmPoolProvider implements PoolProvider {
  readonly #name: string;
  readonly #settings: SlurmPoolSettings;
  readonly #jobName: string;
  readonly #logFolder: string;
  /** The options of squeue that select this pool's jobs, and not another account's jobs of the same name. */
  readonly #filter: string[];
  #listedLogNames = new Set<string>();

  /** `defaultLogs` must be a folder that the nodes see too. */
  constructor({ name, cluster }: PoolIdentity, settings: SlurmPoolSettings, defaultLogs: string) {
    this.#name = name;
    this.#settings = settings;
    this.#jobName = `howdah-${cluster}-${name}`;
    this.#logFolder = join(settings.logs ?? defaultLogs, this.#jobName);
    this.#filter = [`--name=${this.#jobName}`, `--user=${process.getuid!()}`];
  }

  async list(): Promise<PoolAllocation[]> {
    const options = ["--noheader", "--all", "--states=all", `--format=${SQUEUE_FORMAT}`, ...this.#filter];
    const allocations = parseSqueueOutput(await runSlurmCommand("squeue", options));
    this.#listedLogNames = new Set(allocations.map(({ id }) => `${id}.log`));
    return allocations;
  }

  async launch(variables: JoinVariables): Promise<string> {
    await mkdir(this.#logFolder, { recursive: true, mode: 0o700 });
    await this.#removeOldLogs();
    const output = await runSlurmCommand(
      "sbatch",
      buildSbatchArgs(this.#jobName, this.#logFolder, this.#settings),
      {
        input: buildWorkerScript(this.#name, this.#settings),
        variables,
      },
    );
    // With --parsable, sbatch prints `ID` or `ID;CLUSTER`. A site's wrapper may print lines of its own.
    const id = /^(\d+)(;\S+)?$/m.exec(output)?.[1];
    if (id === undefined) throw new Error(`sbatch printed ${quoteExcerpt(output)}, which has no job id.`);
    return id;
  }

  async stop(ids: string[]): Promise<void> {
    await runSlurmCommand("scancel", ["--quiet", ...ids]);
  }

  async describeLogTail(id: string): Promise<string> {
    const path = join(this.#logFolder, `${id}.log`);
    try {
      const file = await open(path);
      try {
        const position = Math.max((await file.stat()).size - LOG_TAIL_BYTES, 0);
        const { buffer, bytesRead } = await file.read(Buffer.alloc(LOG_TAIL_BYTES), { position });
        return `${summarizeLogTail(buffer.toString("utf8", 0, bytesRead))} Its log is ${path}`.trim();
      } finally {
        await file.close();
      }
    } catch {
      return `It left no log in ${this.#logFolder}. If the nodes cannot write there, set the pool's logs to a shared folder.`;
    }
  }

  async #removeOldLogs(): Promise<void> {
    // The monotonic time caps the wall clock, so that a clock that jumps ahead deletes no fresh log.
    const nowMs = Math.min(Date.now(), performance.timeOrigin + performance.now());
    for (const name of await readdir(this.#logFolder)) {
      if (!/^\d+\.log$/.test(name) || this.#listedLogNames.has(name)) continue;
      const path = join(this.#logFolder, name);
      if (nowMs - (await stat(path)).mtimeMs > LOG_RETENTION_MS) await rm(path, { force: true });
    }
  }
}
