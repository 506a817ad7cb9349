import { mkdir, open, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { KiB } from "../../model/limits.ts";
import { excerpt } from "../../util/text.ts";
import { lastWordsIn } from "../last-words.ts";
import type { Allocation, JoinVariables, Pool, PoolIdentity, SlurmSettings } from "../pool.ts";
import { runSlurm } from "./commands.ts";
import { allocationsIn, QUEUE_FORMAT } from "./queue.ts";
import { sbatchOptions, workerScript } from "./script.ts";

const LOG_TAIL_BYTES = 8 * KiB;
const KEEP_LOGS_MS = 7 * 86_400_000;

/** Each worker is a batch job, and all of a pool's have one name. */
export class SlurmPool implements Pool {
  readonly #name: string;
  readonly #settings: SlurmSettings;
  readonly #jobName: string;
  readonly #logs: string;
  /** Chooses this pool's jobs, and no other account's of the same name. */
  readonly #filter: string[];
  #listed = new Set<string>();

  /** `defaultLogs` must be a folder that the nodes see too. */
  constructor({ name, cluster }: PoolIdentity, settings: SlurmSettings, defaultLogs: string) {
    this.#name = name;
    this.#settings = settings;
    this.#jobName = `howdah-${cluster}-${name}`;
    this.#logs = join(settings.logs ?? defaultLogs, this.#jobName);
    this.#filter = [`--name=${this.#jobName}`, `--user=${process.getuid!()}`];
  }

  async list(): Promise<Allocation[]> {
    const options = ["--noheader", "--all", "--states=all", `--format=${QUEUE_FORMAT}`, ...this.#filter];
    const allocations = allocationsIn(await runSlurm("squeue", options));
    this.#listed = new Set(allocations.map(({ id }) => `${id}.log`));
    return allocations;
  }

  async launch(variables: JoinVariables): Promise<string> {
    await mkdir(this.#logs, { recursive: true, mode: 0o700 });
    await this.#removeOldLogs();
    const answer = await runSlurm("sbatch", sbatchOptions(this.#jobName, this.#logs, this.#settings), {
      input: workerScript(this.#name, this.#settings),
      variables,
    });
    // A site's wrapper may print lines of its own.
    const id = /^(\d+)(;\S+)?$/m.exec(answer)?.[1];
    if (id === undefined) throw new Error(`sbatch printed ${excerpt(answer)}, which has no job id.`);
    return id;
  }

  async stop(ids: string[]): Promise<void> {
    await runSlurm("scancel", ["--quiet", ...ids]);
  }

  async lastWords(id: string): Promise<string> {
    const path = join(this.#logs, `${id}.log`);
    try {
      const file = await open(path);
      try {
        const position = Math.max((await file.stat()).size - LOG_TAIL_BYTES, 0);
        const { buffer, bytesRead } = await file.read(Buffer.alloc(LOG_TAIL_BYTES), { position });
        return `${lastWordsIn(buffer.toString("utf8", 0, bytesRead))} Its log is ${path}`.trim();
      } finally {
        await file.close();
      }
    } catch {
      return `It left no log in ${this.#logs}. If the nodes cannot write there, set the pool's logs to a shared folder.`;
    }
  }

  async #removeOldLogs(): Promise<void> {
    // The second reading does not follow a clock that jumps ahead.
    const nowMs = Math.min(Date.now(), performance.timeOrigin + performance.now());
    for (const name of await readdir(this.#logs)) {
      if (!/^\d+\.log$/.test(name) || this.#listed.has(name)) continue;
      const path = join(this.#logs, name);
      if (nowMs - (await stat(path)).mtimeMs > KEEP_LOGS_MS) await rm(path, { force: true });
    }
  }
}
