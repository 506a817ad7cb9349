import { closeSync, constants, mkdirSync, openSync, readFileSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import type { DatabasePosition } from "../model/database-position.ts";

/** The file is one line, `1 CLUSTER TERM COMMITS`, where 1 is the version. Padding makes each write cover the last. */
const LINE_BYTES = 64;

/**
 * Remembers the latest position of a tracker's database, outside that database. The file is written in place and
 * never flushed, so a write costs microseconds. Errors are ignored, since a file that is behind or missing only makes a
 * restore harder to detect.
 */
export class DatabasePositionFile {
  readonly #path: string;
  #fd: number | undefined;
  #lastLine = "";

  constructor(path: string) {
    this.#path = path;
  }

  read(): DatabasePosition | null {
    try {
      const match = /^1 (\d+) (\d+) (\d+) *\n$/.exec(readFileSync(this.#path, "utf8"));
      return match && { cluster: Number(match[1]), term: Number(match[2]), commits: Number(match[3]) };
    } catch {
      return null;
    }
  }

  write({ cluster, term, commits }: DatabasePosition): void {
    const line = `1 ${cluster} ${term} ${commits}`;
    if (line === this.#lastLine) return;
    this.#lastLine = line;
    try {
      if (this.#fd === undefined) mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
      this.#fd ??= openSync(this.#path, constants.O_WRONLY | constants.O_CREAT, 0o600);
      writeSync(this.#fd, `${line.padEnd(LINE_BYTES - 1)}\n`, 0);
    } catch {
      // The tracker must go on without the file, as on a full disk.
    }
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}
