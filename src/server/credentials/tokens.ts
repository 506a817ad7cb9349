import type { Accesses, HdfsAccess } from "../../model/access.ts";
import { hasCode, messageOf, refusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { Parts } from "../parts.ts";
import { Renewal } from "./renewal.ts";

interface Held {
  root: string;
  access: HdfsAccess;
  users: Set<JobId>;
  /** Each resolves a job's wait for the token's end. */
  leavers: (() => void)[];
  isKept: boolean;
  renewal: Renewal;
}

const delegation = () => import("../../storage/hdfs/delegation.ts");

export function tokensIn(stores: Accesses = {}): { root: string; access: HdfsAccess; token: string }[] {
  return Object.entries(stores).flatMap(([root, access]) =>
    access.kind === "hdfs" && access.token ? { root, access, token: access.token } : [],
  );
}

/** Renews each delegation token while a job uses it, and cancels it a while after the last. */
export class DelegationTokens {
  readonly #parts: Pick<Parts, "settings" | "core" | "log" | "store">;
  readonly #held = new Map<string, Held>();

  constructor(parts: Pick<Parts, "settings" | "core" | "log" | "store">) {
    this.#parts = parts;
  }

  /** Rejects if one is dead. Resolves to warnings about those that may be good, and cannot be renewed. */
  async check(stores: Accesses): Promise<string[]> {
    const { hdfs } = this.#parts.settings.current;
    const warnings = [];
    for (const { root, access, token } of tokensIn(stores)) {
      const held = this.#held.get(token);
      if (held?.users.size === 0) held.renewal.at(Date.now() + hdfs.cancelAfter); // The job's files may still have to be sent.
      try {
        await (await delegation()).renewToken(root, access, hdfs);
      } catch (error) {
        if (hasCode(error, "CREDENTIALS_EXPIRED")) throw refusal("BAD_CREDENTIALS", error.message, error.remedy);
        warnings.push(this.#notRenewed(root, error));
      }
    }
    return warnings;
  }

  take(job: JobId, stores: Accesses | undefined): void {
    for (const { root, access, token } of tokensIn(stores)) {
      const held = this.#held.get(token) ?? {
        root,
        access,
        users: new Set(),
        leavers: [],
        isKept: false,
        renewal: new Renewal(),
      };
      if (held.users.size === 0) held.renewal.at(0);
      held.users.add(job);
      held.isKept ||= access.keepsToken ?? false;
      this.#held.set(token, held);
    }
  }

  /** Resolves once nothing is left to do for this job's sake: its tokens are cancelled, or are other jobs' now. */
  async giveUp(job: JobId, stores: Accesses | undefined): Promise<void> {
    const ends = tokensIn(stores).flatMap(({ token }) => {
      const held = this.#held.get(token);
      if (!held?.users.delete(job) || held.users.size > 0) return [];
      held.renewal.at(Date.now() + (held.isKept ? 0 : this.#parts.settings.current.hdfs.cancelAfter));
      return new Promise<void>((resolve) => held.leavers.push(resolve));
    });
    await Promise.all(ends);
  }

  tick(): void {
    for (const [token, held] of this.#held) {
      held.renewal.runIfDue(
        () => (held.users.size > 0 ? this.#renew(held) : this.#cancel(token, held)),
        (error) => {
          for (const job of held.users) this.#parts.core.warn(job, this.#notRenewed(held.root, error));
        },
      );
    }
  }

  async #renew(held: Held): Promise<void> {
    for (const leave of held.leavers.splice(0)) leave();
    const expiresAtMs = await (
      await delegation()
    ).renewToken(held.root, held.access, this.#parts.settings.current.hdfs);
    if (held.users.size > 0) held.renewal.plan(expiresAtMs);
  }

  async #cancel(token: string, held: Held): Promise<void> {
    const { settings, store, log } = this.#parts;
    if (!held.isKept) {
      const { cancelToken } = await delegation();
      await store.confirm(); // The next leader may have a job that uses it.
      if (held.users.size > 0) return;
      // One that stays expires by itself, now that nobody renews it.
      await cancelToken(held.root, held.access, settings.current.hdfs).catch((error: unknown) =>
        log.warn({ store: held.root, reason: messageOf(error) }, "a delegation token could not be cancelled"),
      );
    }
    if (held.users.size === 0) this.#held.delete(token);
    for (const leave of held.leavers.splice(0)) leave();
  }

  #notRenewed(root: string, error: unknown): string {
    const { renewer } = this.#parts.settings.current.hdfs;
    return `The delegation token for ${root} could not be renewed, so the job fails if it outlives it. ${messageOf(error)} Its renewer must be ${renewer}.`;
  }
}
