// Housekeeping of the folder of local job records: removing expired records, and upgrading those of release 0.1.

import * as fs from "node:fs";
import { join } from "node:path";
import { advanceRetentionClock } from "../../system/retention-clock-file.ts";
import { isRecordOfRunningJob, upgradeLocalRecord } from "./local-job-record.ts";

const DAY_MS = 86_400_000;
const RETENTION_MS = 30 * DAY_MS;
/**
 * The marker's time says when the folder was last swept. Its text, if it has any, says that all records are
 * upgraded.
 */
const SWEEP_MARKER = "swept";
const UPGRADED_MARKER_TEXT = "2";

/** Returns no names if the folder does not exist yet. */
export const listFileNames = (folder: string): string[] => (fs.existsSync(folder) ? fs.readdirSync(folder) : []);

/** Encrypts the records that release 0.1 wrote in plain text, unless the marker says that none are left. */
export function upgradeRecords(folder: string): void {
  const marker = join(folder, SWEEP_MARKER);
  const markerStats = fs.statSync(marker, { throwIfNoEntry: false });
  if (markerStats?.size) return;
  let areAllUpgraded = true;
  for (const name of listFileNames(folder).filter((each) => each.endsWith(".json"))) {
    const isUpgraded = upgradeLocalRecord(join(folder, name));
    areAllUpgraded &&= isUpgraded;
  }
  if (!markerStats || !areAllUpgraded) return;
  fs.writeFileSync(marker, UPGRADED_MARKER_TEXT);
  fs.utimesSync(marker, markerStats.atime, markerStats.mtime);
}

/**
 * Removes the expired records, at most once a day, and returns whether it did so now. A link expires with the record
 * that it leads to.
 */
export function sweepRecordsIfDue(folder: string): boolean {
  const marker = join(folder, SWEEP_MARKER);
  const lastSweepMs = modifiedMsOf(marker);
  if (Math.abs(Date.now() - lastSweepMs) < DAY_MS) return false;
  const clock = advanceRetentionClock(`${folder}.clock`, lastSweepMs || Date.now());
  const cutoffMs = clock.cutoffMs(RETENTION_MS);
  // The marker is emptied, so that the next command looks for records that release 0.1 has written since.
  fs.writeFileSync(marker, "");
  for (const path of listFileNames(folder).map((name) => join(folder, name))) {
    const isExpired = path !== marker && modifiedMsOf(path) < cutoffMs;
    if (isExpired && !isRecordOfRunningJob(path)) fs.rmSync(path, { force: true, recursive: true });
  }
  return true;
}

/** Returns 0 for a file that is missing, and for a link that leads nowhere. */
const modifiedMsOf = (path: string) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
