import type { OsAccount } from "../../protocol/messages.ts";
import { assertDefined } from "../../util/assert.ts";
import { LauncherProcess } from "./launcher-process.ts";

/** An idle launcher is kept long enough for its user's next job to find it running. */
const IDLE_TIMEOUT_MS = 30_000;

interface AccountLauncher {
  launcher: LauncherProcess;
  jobCount: number;
  idleTimer?: NodeJS.Timeout;
}

/**
 * Keeps a launcher for each OS account. A launcher starts whatever runners ask, so it has only that account's rights.
 */
export class LauncherPool {
  /** The launcher under the worker's own account, which also kills the runners if the worker dies. */
  readonly workerLauncher = new LauncherProcess(null);
  readonly #byAccount = new Map<string, AccountLauncher>();

  acquire(account: OsAccount | null): LauncherProcess {
    if (!account) return this.workerLauncher;
    const entry = this.#byAccount.get(accountKey(account)) ?? {
      launcher: new LauncherProcess(account),
      jobCount: 0,
    };
    this.#byAccount.set(accountKey(account), entry);
    clearTimeout(entry.idleTimer);
    entry.jobCount++;
    return entry.launcher;
  }

  release(account: OsAccount | null): void {
    if (!account) return;
    const entry = assertDefined(this.#byAccount.get(accountKey(account)), "a launcher is kept while a job uses it");
    entry.jobCount--;
    if (entry.jobCount > 0) return;
    entry.idleTimer = setTimeout(() => {
      this.#byAccount.delete(accountKey(account));
      void entry.launcher.close();
    }, IDLE_TIMEOUT_MS).unref();
  }

  async close(): Promise<void> {
    const accountLaunchers = [...this.#byAccount.values()].map(({ launcher }) => launcher);
    await Promise.all([this.workerLauncher, ...accountLaunchers].map((launcher) => launcher.close()));
  }
}

const accountKey = ({ name, uid, gid }: OsAccount) => `${name}:${uid}:${gid}`;
