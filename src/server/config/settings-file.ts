import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { errorMessage, systemErrorCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { badConfigError, parseSettings } from "./parse.ts";
import type { PoolOptions } from "./pools.ts";
import { DEFAULT_SETTINGS_FILE, type TrackerSettings } from "./schema.ts";

const POLL_MS = 250;

/** The settings in force, and the file that they came from. */
export class SettingsFile {
  readonly path: string;
  current: TrackerSettings;
  readonly #poolOptions: PoolOptions | null;
  #fileStamp: string;

  constructor(path: string, pool: PoolOptions | null = null) {
    this.#poolOptions = pool;
    this.path = path;
    this.#fileStamp = readFileStamp(path);
    this.current = parseSettings(readSettingsText(path), path, [], pool);
  }

  /** Reads the file again. Throws, and keeps the old settings, if the file is invalid or drops one of `busyQueues`. */
  reload(busyQueues: string[]): void {
    this.#fileStamp = readFileStamp(this.path);
    this.current = parseSettings(readSettingsText(this.path), this.path, busyQueues, this.#poolOptions);
  }

  /**
   * Polls the file, which also follows the symbolic links that Kubernetes swaps. Half of a file may be valid YAML, so a
   * change counts only once two polls in a row agree. Returns a function that stops watching.
   */
  watch(onChange: () => void): () => void {
    let previousStamp = this.#fileStamp;
    const timer = setInterval(() => {
      const stamp = readFileStamp(this.path);
      const isStable = stamp === previousStamp;
      previousStamp = stamp;
      if (isStable && stamp !== this.#fileStamp) onChange();
    }, POLL_MS);
    return () => clearInterval(timer);
  }
}

/** Returns the path of the settings file in a tracker's folder, after writing the default settings if it is missing. */
export function ensureDefaultSettingsFile(trackerFolder: string): string {
  const path = join(trackerFolder, "config.yaml");
  if (!existsSync(path)) writePrivateFile(path, DEFAULT_SETTINGS_FILE);
  return path;
}

/** A text that changes whenever the file does. */
function readFileStamp(path: string): string {
  try {
    const { ino, size, ctimeNs } = statSync(path, { bigint: true });
    return `${ino} ${size} ${ctimeNs}`;
  } catch {
    return "missing";
  }
}

function readSettingsText(path: string): string {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MiB) throw new Error("it is not a file of at most 1 MiB");
    const bytes = readFileSync(path);
    if (bytes.includes(0)) throw new Error("it is not UTF-8 text");
    return new TextDecoder().decode(bytes);
  } catch (error) {
    throw badConfigError(
      `${path} cannot be read: ${systemErrorCode(error) ?? errorMessage(error)}.`,
      "Give --config a YAML file, saved as UTF-8.",
    );
  }
}
