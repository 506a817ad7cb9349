import { unlinkSync } from "node:fs";
import { join } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import { assertDefined } from "../../util/assert.ts";
import type { ProgramSupervisor } from "./program-supervisor.ts";

/** The first batch serves a mapper and its combiner. Each later batch doubles the total, so `mkfifo` runs seldom. */
const MIN_BATCH_PIPES = 6;
const MAX_BATCH_PIPES = 192;

/**
 * Programs are connected through named pipes. Two processes can open those without passing descriptors, and unlike
 * the sockets that Node would use, they let a script write to /dev/stderr. Node cannot make one, so `mkfifo` does.
 */
export class NamedPipePool {
  readonly #supervisor: ProgramSupervisor;
  readonly #folder: string;
  readonly #freePipes: string[] = [];
  #createdCount = 0;

  constructor(supervisor: ProgramSupervisor, folder: string) {
    this.#supervisor = supervisor;
    this.#folder = folder;
  }

  async acquire(): Promise<string> {
    if (this.#freePipes.length === 0) await this.#createBatch();
    return assertDefined(this.#freePipes.pop(), "a batch of pipes is never empty");
  }

  /** Closes and removes a pipe. No pipe is reused for a second program. */
  discard(pipe: { path: string; close(): void }): void {
    pipe.close();
    try {
      unlinkSync(pipe.path);
    } catch {
      // A pipe that cannot be unlinked is removed with the runner's folder.
    }
  }

  async #createBatch(): Promise<void> {
    const length = Math.min(Math.max(this.#createdCount, MIN_BATCH_PIPES), MAX_BATCH_PIPES);
    const names = Array.from({ length }, (_, index) => `pipe-${this.#createdCount + index}`);
    this.#createdCount += length;
    const mkfifo = this.#supervisor.launch({
      file: "mkfifo",
      argv: ["mkfifo", ...names],
      directory: this.#folder,
      environment: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
      pipes: [null, null, null],
      tag: "",
      memoryLimitBytes: null,
      umask: 0o077,
    });
    const problem = (await mkfifo.startError) ?? ((await mkfifo.exit).code === 0 ? null : "it failed");
    mkfifo.release();
    if (problem !== null) {
      throw new HowdahError("SYSTEM", `mkfifo could not make named pipes in ${this.#folder}: ${problem}.`, {
        remedy:
          "That disk may be full, or of a kind without named pipes, such as FAT. Choose another with --scratch DIR.",
      });
    }
    this.#freePipes.push(...names.map((name) => join(this.#folder, name)));
  }
}
