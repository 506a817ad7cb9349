// A lock is a named pipe that its holder keeps open for reading. Opening it for writing fails once no reader is left,
// so the kernel frees the lock however its holder ends, and no native module is needed. A lock works on one machine
// only.

import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, constants, mkdirSync, openSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { howdahError, systemErrorCode } from "../model/errors.ts";
import { systemToolEnvironment } from "./tool-environment.ts";

const { O_NONBLOCK, O_RDONLY, O_WRONLY } = constants;
const TEMP_SUFFIX = ".new";

/** Returns the descriptor that holds the lock. The pipe appears at `path` only once the lock is held. */
export function acquirePipeLock(path: string): number {
  const env = systemToolEnvironment();
  const { error, status, stderr } = spawnSync("mkfifo", ["-m", "600", path + TEMP_SUFFIX], {
    env,
    encoding: "utf8",
  });
  if (status !== 0) {
    const reason = error ? `mkfifo could not be run (${systemErrorCode(error)})` : stderr.trim();
    throw howdahError(
      "FOLDER_UNUSABLE",
      `A lock cannot be made in ${dirname(path)}: ${reason}`,
      "Choose a writable folder on a local disk that can hold a named pipe.",
    );
  }
  const fd = openSync(path + TEMP_SUFFIX, O_RDONLY | O_NONBLOCK);
  renameSync(path + TEMP_SUFFIX, path);
  return fd;
}

export function probePipeLock(path: string): "held" | "free" | "absent" {
  try {
    closeSync(openSync(path, O_WRONLY | O_NONBLOCK));
    return "held";
  } catch (error) {
    if (systemErrorCode(error) === "ENOENT") return "absent";
    return systemErrorCode(error) === "ENXIO" ? "free" : "held";
  }
}

/**
 * Returns a function that unlocks, or null if another process has the lock. Each contender holds a pipe of its own
 * in `folder` before it looks at the others', so of two that start together at most one wins.
 */
export function lockFolder(folder: string): (() => void) | null {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const ownName = randomUUID();
  const fd = acquirePipeLock(join(folder, ownName));
  const unlock = () => {
    rmSync(join(folder, ownName), { force: true });
    closeSync(fd);
  };
  for (const name of readdirSync(folder).filter((other) => other !== ownName && !other.endsWith(TEMP_SUFFIX))) {
    if (probePipeLock(join(folder, name)) === "held") {
      unlock();
      return null;
    }
    rmSync(join(folder, name), { force: true });
  }
  return unlock;
}
