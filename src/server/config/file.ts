import { readFileSync, statSync } from "node:fs";
import { messageOf, systemCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { badSettings, parseSettings } from "./parse.ts";
import type { PoolOptions } from "./pools.ts";
import type { Settings } from "./schema.ts";

const POLL_MS = 250;

/** The settings in force, and the file that they came from. */
export class SettingsFile {
  readonly path: string;
  current: Settings;
  readonly #pool: PoolOptions | null;
  #stamp: string;

  constructor(path: string, pool: PoolOptions | null = null) {
    this.#pool = pool;
    this.path = path;
    this.#stamp = stampOf(path);
    this.current = parseSettings(readText(path), path, [], pool);
  }

  /** If this throws, the settings are as they were. */
  reload(busyQueues: string[]): void {
    this.#stamp = stampOf(this.path);
    this.current = parseSettings(readText(this.path), this.path, busyQueues, this.#pool);
  }

  /**
   * Polls, which also follows the links that Kubernetes swaps. The first half of a file may be valid, so a change
   * counts once the file has rested. Returns a function that stops watching.
   */
  watch(onChange: () => void): () => void {
    let seen = this.#stamp;
    const timer = setInterval(() => {
      const [before, now] = [seen, (seen = stampOf(this.path))];
      if (now === before && now !== this.#stamp) onChange();
    }, POLL_MS);
    return () => clearInterval(timer);
  }
}

function stampOf(path: string): string {
  try {
    const { ino, size, ctimeNs } = statSync(path, { bigint: true });
    return `${ino} ${size} ${ctimeNs}`;
  } catch {
    return "missing";
  }
}

function readText(path: string): string {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MiB) throw new Error("it is not a file of at most 1 MiB");
    const bytes = readFileSync(path);
    if (bytes.includes(0)) throw new Error("it is not UTF-8 text");
    return new TextDecoder().decode(bytes);
  } catch (error) {
    throw badSettings(
      `${path} cannot be read: ${systemCode(error) ?? messageOf(error)}.`,
      "Give --config a YAML file, saved as UTF-8.",
    );
  }
}
