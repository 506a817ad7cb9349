// A local job's rerun is a link beside its record, to the rerun's record. The link is made exclusively, so a job has one.

import * as fs from "node:fs";
import { join } from "node:path";
import type { JobId } from "../model/ids.ts";
import { alreadyRerun, earlierRunOf } from "../model/rerun.ts";
import type { Job } from "../model/work.ts";
import { linkExclusively } from "./idempotency-keys.ts";

const linkOf = (folder: string, job: JobId) => join(folder, `${job}.rerun`);

/** A rerun whose record has gone counts as none. */
export function rerunOfLocalJob(folder: string, job: JobId): JobId | null {
  const link = linkOf(folder, job);
  return fs.existsSync(link) ? (fs.readlinkSync(link).replace(/\.json$/, "") as JobId) : null;
}

/** Links each rerun among the jobs, whose records must be saved. If one job has a rerun already, it links none and throws. */
export function linkReruns(folder: string, jobs: Job[]): void {
  const made: string[] = [];
  try {
    for (const { id, spec } of jobs) {
      const earlier = earlierRunOf(spec);
      if (!earlier) continue;
      const link = linkOf(folder, earlier);
      const isDangling = fs.lstatSync(link, { throwIfNoEntry: false }) && !fs.existsSync(link);
      if (isDangling) fs.rmSync(link, { force: true });
      if (!linkExclusively(`${id}.json`, link)) throw alreadyRerun(earlier, rerunOfLocalJob(folder, earlier) ?? id);
      made.push(link);
    }
  } catch (error) {
    for (const link of made) fs.rmSync(link);
    throw error;
  }
}
