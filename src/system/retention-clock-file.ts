// A `RetentionClock` that is kept in a file, for records that expire although no process is running all the time.

import { readFileSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { RetentionClock, initialRetentionState, type RetentionClockState } from "../model/retention-clock.ts";
import { replaceFile } from "../storage/local-fs/file-operations.ts";

/** The most time that is counted if another machine wrote the file, since their uptimes cannot be compared. */
const MAX_UNMEASURED_MS = 86_400_000;

interface SavedClock extends RetentionClockState {
  version: 1;
  host: string;
  uptimeMs: number;
  dateMs: number;
}

/**
 * Reads the file, adds the time that has passed since it was written, and writes it again if the disk has room.
 * Without a file, the clock starts from `lastUsedAtMs`.
 */
export function advanceRetentionClock(path: string, lastUsedAtMs: number): RetentionClock {
  const now = { host: hostname(), uptimeMs: Math.floor(1000 * uptime()), dateMs: Date.now() };
  const saved = readSavedClock(path);
  const clock = new RetentionClock(
    saved
      ? { offsets: saved.offsets, elapsedMs: saved.elapsedMs + elapsedMsBetween(saved, now) }
      : initialRetentionState(lastUsedAtMs),
  );
  try {
    const updated: SavedClock = { version: 1, ...now, ...clock.state() };
    replaceFile(path, JSON.stringify(updated), { mode: 0o600 });
  } catch {
    // The clock must work on a full disk, when the caller most needs to delete something.
  }
  return clock;
}

function elapsedMsBetween(then: SavedClock, now: Pick<SavedClock, "host" | "uptimeMs" | "dateMs">): number {
  if (then.host !== now.host) return Math.min(Math.max(now.dateMs - then.dateMs, 0), MAX_UNMEASURED_MS);
  const hasRebooted = now.uptimeMs < then.uptimeMs;
  return hasRebooted ? now.uptimeMs : now.uptimeMs - then.uptimeMs;
}

function readSavedClock(path: string): SavedClock | null {
  try {
    const saved = JSON.parse(readFileSync(path, "utf8")) as SavedClock;
    return saved.version === 1 ? saved : null;
  } catch {
    return null;
  }
}
