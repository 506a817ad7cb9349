import type { SubmittedJob, JobGrant } from "../../model/attempts/task-work.ts";
import type { Vault } from "../../system/vault.ts";
import { FIRST_ADMINISTRATOR, type UserStore } from "../auth/user-store.ts";
import type { TrackerSettings } from "../config/schema.ts";

/** How much longer than the tracker a reduce waits for a worker that is silent. */
const EXTRA_FETCH_TIMEOUT_MS = 5000;

/** The account, secrets and limits with which a worker runs a job's tasks. */
export function buildJobGrant(
  { user, nonce }: SubmittedJob,
  users: UserStore,
  vault: Vault,
  settings: TrackerSettings,
): JobGrant {
  const { limits, workerTimeout, cache } = settings;
  return {
    osUser: users.osUserOf(user),
    cacheOwner: users.cacheOwnerOf(user),
    isFirstAdministrator: user === FIRST_ADMINISTRATOR,
    shuffleToken: vault.deriveToken("shuffle", nonce),
    patienceMs: workerTimeout + EXTRA_FETCH_TIMEOUT_MS,
    maxTasks: limits.tasksPerJob,
    maxLogBytes: limits.logPerAttempt,
    maxStdoutBytes: limits.stdoutPerAttempt,
    publicPrefixes: cache.publicPrefixes,
  };
}
