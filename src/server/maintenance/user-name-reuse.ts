// A removed user's name may be given to somebody else, who must inherit nothing with it.

import { howdahError } from "../../model/errors.ts";
import { formatPlural } from "../../util/text.ts";
import { findOldestSerial, renameUserInJobs, withoutUserInAcls } from "../db/job-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { LogStore } from "../logs/log-store.ts";
import type { StagingArea } from "../staging/staging-area.ts";

interface NameReleaseDependencies {
  database: TrackerDatabase;
  liveJobs: LiveJobRegistry;
  staging: StagingArea;
  logStore: LogStore;
}

const JOBS_PER_TRANSACTION = 2000;

/**
 * Gives the removed user's history, idempotency keys and logs to `formerName`, which no user can have. Also takes the
 * name off other jobs' ACLs, and deletes the user's staged files. The function is idempotent, so an interruption does
 * no harm.
 */
export async function releaseUserName(
  deps: NameReleaseDependencies,
  name: string,
  formerName: string,
): Promise<void> {
  const { database, liveJobs, staging, logStore } = deps;
  const unfinished = liveJobs.all().filter(({ row }) => row.user_name === name);
  if (unfinished.length > 0)
    throw howdahError(
      "CONFLICT",
      `The removed user ${name} still has ${formatPlural(unfinished.length, "job")} whose clean-up needs a worker.`,
      `Add the user once \`howdah job list --user ${name}\` shows that all have ended, or choose another name.`,
    );
  for (
    let from = await findOldestSerial(database.db);
    from <= database.cluster.last_job;
    from += JOBS_PER_TRANSACTION
  ) {
    const range = { from, below: from + JOBS_PER_TRANSACTION };
    await database.tryWrite({ writes: [renameUserInJobs(range, name, formerName)] });
  }
  for (const { row } of liveJobs.all()) Object.assign(row, withoutUserInAcls(row, name));
  logStore.usage.renameUser(name, formerName);
  await staging.removeAllOf(name);
}
