import type { StoreAccessMap, HdfsAccess } from "../../model/store-access.ts";
import { hasErrorCode, errorMessage, howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { Parts } from "../parts.ts";
import { RenewalSchedule } from "./renewal-schedule.ts";

interface TrackedToken {
  root: string;
  access: HdfsAccess;
  jobs: Set<JobId>;
  /** Each resolves a job's wait for the token's end. */
  releaseWaiters: (() => void)[];
  skipCancellation: boolean;
  renewal: RenewalSchedule;
}

const importDelegation = () => import("../../storage/hdfs/delegation-tokens.ts");

export function delegationTokensIn(
  stores: StoreAccessMap = {},
): { root: string; access: HdfsAccess; token: string }[] {
  return Object.entries(stores).flatMap(([root, access]) =>
    access.kind === "hdfs" && access.token ? { root, access, token: access.token } : [],
  );
}

/** Renews each delegation token while a job uses it, and cancels it a while after the last. */
export class DelegationTokenRenewer {
  readonly #parts: Pick<Parts, "settings" | "core" | "log" | "store">;
  readonly #trackedTokens = new Map<string, TrackedToken>();

  constructor(parts: Pick<Parts, "settings" | "core" | "log" | "store">) {
    this.#parts = parts;
  }

  /** Rejects if one is dead. Resolves to warnings about those that may be good, and cannot be renewed. */
  async check(stores: StoreAccessMap): Promise<string[]> {
    const { hdfs } = this.#parts.settings.current;
    const warnings = [];
    for (const { root, access, token } of delegationTokensIn(stores)) {
      const tracked = this.#trackedTokens.get(token);
      if (tracked?.jobs.size === 0) tracked.renewal.scheduleAt(Date.now() + hdfs.cancelAfter); // The job's files may still have to be sent.
      try {
        await (await importDelegation()).renewDelegationToken(root, access, hdfs);
      } catch (error) {
        if (hasErrorCode(error, "CREDENTIALS_EXPIRED"))
          throw howdahError("BAD_CREDENTIALS", error.message, error.remedy);
        warnings.push(this.#describeRenewalFailure(root, error));
      }
    }
    return warnings;
  }

  acquire(job: JobId, stores: StoreAccessMap | undefined): void {
    for (const { root, access, token } of delegationTokensIn(stores)) {
      const tracked = this.#trackedTokens.get(token) ?? {
        root,
        access,
        jobs: new Set(),
        releaseWaiters: [],
        skipCancellation: false,
        renewal: new RenewalSchedule(),
      };
      if (tracked.jobs.size === 0) tracked.renewal.scheduleAt(0);
      tracked.jobs.add(job);
      tracked.skipCancellation ||= access.keepsToken ?? false;
      this.#trackedTokens.set(token, tracked);
    }
  }

  /** Resolves once nothing is left to do for this job's sake: its tokens are cancelled, or are other jobs' now. */
  async release(job: JobId, stores: StoreAccessMap | undefined): Promise<void> {
    const ends = delegationTokensIn(stores).flatMap(({ token }) => {
      const tracked = this.#trackedTokens.get(token);
      if (!tracked?.jobs.delete(job) || tracked.jobs.size > 0) return [];
      tracked.renewal.scheduleAt(
        Date.now() + (tracked.skipCancellation ? 0 : this.#parts.settings.current.hdfs.cancelAfter),
      );
      return new Promise<void>((resolve) => tracked.releaseWaiters.push(resolve));
    });
    await Promise.all(ends);
  }

  tick(): void {
    for (const [token, tracked] of this.#trackedTokens) {
      tracked.renewal.runIfDue(
        () => (tracked.jobs.size > 0 ? this.#renew(tracked) : this.#cancel(token, tracked)),
        (error) => {
          for (const job of tracked.jobs)
            this.#parts.core.warn(job, this.#describeRenewalFailure(tracked.root, error));
        },
      );
    }
  }

  async #renew(tracked: TrackedToken): Promise<void> {
    for (const wakeWaiter of tracked.releaseWaiters.splice(0)) wakeWaiter();
    const expiresAtMs = await (
      await importDelegation()
    ).renewDelegationToken(tracked.root, tracked.access, this.#parts.settings.current.hdfs);
    if (tracked.jobs.size > 0) tracked.renewal.scheduleBeforeExpiry(expiresAtMs);
  }

  async #cancel(token: string, tracked: TrackedToken): Promise<void> {
    const { settings, store, log } = this.#parts;
    if (!tracked.skipCancellation) {
      const { cancelDelegationToken: cancelToken } = await importDelegation();
      await store.confirmLeadership(); // The next leader may have a job that uses it.
      if (tracked.jobs.size > 0) return;
      // One that stays expires by itself, now that nobody renews it.
      await cancelToken(tracked.root, tracked.access, settings.current.hdfs).catch((error: unknown) =>
        log.warn({ store: tracked.root, reason: errorMessage(error) }, "a delegation token could not be cancelled"),
      );
    }
    if (tracked.jobs.size === 0) this.#trackedTokens.delete(token);
    for (const wakeWaiter of tracked.releaseWaiters.splice(0)) wakeWaiter();
  }

  #describeRenewalFailure(root: string, error: unknown): string {
    const { renewer } = this.#parts.settings.current.hdfs;
    return `The delegation token for ${root} could not be renewed, so the job fails if it outlives it. ${errorMessage(error)} Its renewer must be ${renewer}.`;
  }
}
