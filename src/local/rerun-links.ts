// A local job's rerun is a link beside its record, to the rerun's record. The link is made exclusively, so a job has one.

import * as fs from "node:fs";
import { join } from "node:path";
import type { JobId } from "../model/ids.ts";
import { alreadyRerunError, predecessorJobOf } from "../model/resubmission/rerun.ts";
import type { SubmittedJob } from "../model/attempts/task-work.ts";
import { tryCreateSymlink } from "./idempotency-keys.ts";

const rerunLinkPath = (folder: string, job: JobId) => join(folder, `${job}.rerun`);

/** A rerun whose record has gone counts as none. */
export function findLocalRerun(folder: string, job: JobId): JobId | null {
  const link = rerunLinkPath(folder, job);
  return fs.existsSync(link) ? (fs.readlinkSync(link).replace(/\.json$/, "") as JobId) : null;
}

/** Links each rerun among the jobs, whose records must be saved. If one job has a rerun already, it links none and throws. */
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
