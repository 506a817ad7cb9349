import type { Account } from "../../protocol/messages.ts";
import { LauncherLink } from "./launcher-link.ts";

/** Long enough for a user's next job to find it running. */
const LINGER_MS = 30_000;

/** A launcher opens and starts what runners tell it to, so each account has its own, with no more rights than theirs. */
export class Launchers {
  /** Under the worker's own account. It is also the one that kills runners if the worker dies. */
  readonly own = new LauncherLink(null);
  readonly #others = new Map<string, { link: LauncherLink; jobs: number; linger?: NodeJS.Timeout }>();

  take(account: Account | null): LauncherLink {
    if (!account) return this.own;
    const entry = this.#others.get(keyOf(account)) ?? { link: new LauncherLink(account), jobs: 0 };
    this.#others.set(keyOf(account), entry);
    clearTimeout(entry.linger);
    entry.jobs++;
    return entry.link;
  }

  giveBack(account: Account | null): void {
    const entry = account && this.#others.get(keyOf(account));
    if (!entry || --entry.jobs > 0) return;
    entry.linger = setTimeout(() => {
      this.#others.delete(keyOf(account));
      void entry.link.close();
    }, LINGER_MS).unref();
  }

  async close(): Promise<void> {
    await Promise.all(
      [this.own, ...[...this.#others.values()].map(({ link }) => link)].map((link) => link.close()),
    );
  }
}

const keyOf = ({ name, uid, gid }: Account) => `${name}:${uid}:${gid}`;
