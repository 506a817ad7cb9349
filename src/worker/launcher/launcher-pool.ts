import type { OsAccount } from "../../protocol/messages.ts";
import { LauncherProcess } from "./launcher-process.ts";

/** Long enough for a user's next job to find it running. */
const IDLE_TIMEOUT_MS = 30_000;

/** A launcher opens and starts what runners tell it to, so each account has its own, with no more rights than theirs. */
export class LauncherPool {
  /** Under the worker's own account. It is also the one that kills runners if the worker dies. */
  readonly workerLauncher = new LauncherProcess(null);
  readonly #byAccount = new Map<string, { link: LauncherProcess; jobCount: number; idleTimer?: NodeJS.Timeout }>();

  acquire(account: OsAccount | null): LauncherProcess {
    if (!account) return this.workerLauncher;
    const entry = this.#byAccount.get(accountKey(account)) ?? { link: new LauncherProcess(account), jobCount: 0 };
    this.#byAccount.set(accountKey(account), entry);
    clearTimeout(entry.idleTimer);
    entry.jobCount++;
    return entry.link;
  }

  release(account: OsAccount | null): void {
    const entry = account && this.#byAccount.get(accountKey(account));
    if (!entry || --entry.jobCount > 0) return;
    entry.idleTimer = setTimeout(() => {
      this.#byAccount.delete(accountKey(account));
      void entry.link.close();
    }, IDLE_TIMEOUT_MS).unref();
  }

  async close(): Promise<void> {
    await Promise.all(
      [this.workerLauncher, ...[...this.#byAccount.values()].map(({ link }) => link)].map((link) => link.close()),
    );
  }
}

const accountKey = ({ name, uid, gid }: OsAccount) => `${name}:${uid}:${gid}`;
