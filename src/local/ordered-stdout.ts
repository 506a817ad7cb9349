import { open, rm, type FileHandle } from "node:fs/promises";
import { deferred } from "../util/deferred.ts";
import { KiB } from "../model/limits.ts";
import { STDOUT_SEGMENT_BYTES, stdoutSegmentPath } from "../model/attempts/stdout-segments.ts";
import { pathExists } from "../storage/local-fs/file-operations.ts";

const POLL_MS = 50;

type WriteBytes = (bytes: Buffer) => Promise<void>;

interface TaskStdout {
  /** One for each attempt. All but the last have ended. */
  paths: string[];
  hasEnded: boolean;
}

/** Passes on the stdout files of an array's tasks in index order, following the earliest one as it grows. */
export class OrderedStdoutForwarder {
  readonly #tasks = new Map<number, TaskStdout>();
  readonly #buffer = Buffer.allocUnsafeSlow(256 * KiB);
  #change = deferred();
  #hasJobEnded = false;

  /** Until the job has ended. `write` borrows its bytes until it settles, and if it rejects, so does this. */
  forwardTo(write: WriteBytes): Promise<void> {
    const poller = setInterval(() => this.#change.resolve(), POLL_MS);
    return this.#forwardTasks(write).finally(() => clearInterval(poller));
  }

  attemptStarted(index: number, path: string): void {
    this.#tasks.set(index, this.#tasks.get(index) ?? { paths: [], hasEnded: false });
    this.#tasks.get(index)!.paths.push(path);
  }

  taskEnded(index: number): void {
    this.#tasks.get(index)!.hasEnded = true;
    this.#change.resolve();
  }

  jobEnded(): void {
    this.#hasJobEnded = true;
    this.#change.resolve();
  }

  async #forwardTasks(write: WriteBytes): Promise<void> {
    for (let index = 0; ; index++) {
      while (!this.#tasks.has(index) && !this.#hasJobEnded) await this.#nextChange();
      const task = this.#tasks.get(index);
      if (!task) return;
      for (const path of task.paths)
        await this.#forwardAttempt(
          path,
          write,
          () => task.hasEnded || this.#hasJobEnded || task.paths.at(-1) !== path,
        );
      this.#tasks.delete(index);
    }
  }

  /** Each segment is removed once it has been passed on, so the disk holds only what the reader has yet to take. */
  async #forwardAttempt(path: string, write: WriteBytes, isComplete: () => boolean): Promise<void> {
    let segment = 0;
    while (
      (await this.#forwardSegment(stdoutSegmentPath(path, segment), write, isComplete)) === STDOUT_SEGMENT_BYTES
    )
      segment++;
  }

  /** Until the file is full or its attempt has ended. Returns its size. */
  async #forwardSegment(path: string, write: WriteBytes, isComplete: () => boolean): Promise<number> {
    let file: FileHandle | undefined;
    let size = 0;
    try {
      for (;;) {
        const ended = isComplete(); // Asked first: only a copy that starts after the end is whole.
        // Many tasks print nothing, and a look costs far less than an open that fails.
        file ??= pathExists(path) ? await open(path) : undefined;
        for (let length; file && (length = (await file.read(this.#buffer)).bytesRead) > 0;) {
          await write(this.#buffer.subarray(0, length));
          size += length;
        }
        if (ended || size === STDOUT_SEGMENT_BYTES) break;
        await this.#nextChange();
      }
      if (file) await rm(path);
      return size;
    } finally {
      await file?.close();
    }
  }

  async #nextChange(): Promise<void> {
    await this.#change.promise;
    this.#change = deferred();
  }
}
