// A link beside a local job's record leads to the record of its rerun. Only one process can create the link, so a
// job has at most one rerun.

import * as fs from "node:fs";
import { join } from "node:path";
import type { JobId } from "../../model/ids.ts";
import { alreadyRerunError, predecessorJobOf } from "../../model/resubmission/rerun.ts";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { tryCreateSymlink } from "./idempotency-keys.ts";

const rerunLinkPath = (folder: string, job: JobId) => join(folder, `${job}.rerun`);

/** Returns the job's rerun, or null if it has none or the rerun's record is gone. */
export function findLocalRerun(folder: string, job: JobId): JobId | null {
  const link = rerunLinkPath(folder, job);
  return fs.existsSync(link) ? (fs.readlinkSync(link).replace(/\.json$/, "") as JobId) : null;
}

/**
 * Links each of the jobs that is a rerun to its predecessor. If a predecessor has a rerun already, links none and
 * throws.
 */
export function linkReruns(folder: string, jobs: SubmittedJob[]): void {
  const createdLinks: string[] = [];
  try {
    for (const { id, spec } of jobs) {
      const earlier = predecessorJobOf(spec);
      if (!earlier) continue;
      const link = rerunLinkPath(folder, earlier);
      const isDangling = fs.lstatSync(link, { throwIfNoEntry: false }) && !fs.existsSync(link);
      if (isDangling) fs.rmSync(link, { force: true });
      if (!tryCreateSymlink(`${id}.json`, link))
        throw alreadyRerunError(earlier, findLocalRerun(folder, earlier) ?? id);
      createdLinks.push(link);
    }
  } catch (error) {
    for (const link of createdLinks) fs.rmSync(link);
    throw error;
  }
}
