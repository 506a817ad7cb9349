// The errors that say why the tracker cannot write its state.

import { HowdahError, errorMessage, howdahError, systemErrorCode } from "../../model/errors.ts";

export function leadershipLostError(): HowdahError {
  return howdahError(
    "UNAVAILABLE",
    "Another tracker has taken over this database.",
    "Trackers can share a database only if it is PostgreSQL.",
  );
}

export function trackerDiskFullError(): HowdahError {
  return howdahError(
    "TRACKER_DISK_FULL",
    "The tracker's disk is full, so it takes nothing new.",
    "Jobs that it accepted are safe, and it resumes by itself once an administrator has freed some space.",
  );
}

export function toStorageError(error: unknown): HowdahError {
  if (error instanceof HowdahError) return error;
  // SQLITE_IOERR_SHMSIZE also means a full disk: SQLite's shared-memory file could not grow.
  if (/^(SQLITE_FULL|SQLITE_IOERR_SHMSIZE|ENOSPC|EDQUOT)$/.test(systemErrorCode(error) ?? ""))
    return trackerDiskFullError();
  return howdahError(
    "UNAVAILABLE",
    `The tracker cannot write its state: ${errorMessage(error)}`,
    "An administrator should check its log and its disk.",
  );
}
