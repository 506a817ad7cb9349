import { hasErrorCode, errorMessage, howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { StoreAccessMap, HdfsAccess } from "../../model/store-access.ts";
import type { Log } from "../../system/log.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import { RenewalSchedule } from "./renewal-schedule.ts";

interface DelegationTokenRenewerDependencies {
  settings: SettingsFile;
  tracker: Tracker;
  log: Log;
  database: TrackerDatabase;
}

interface TrackedToken {
  root: string;
  access: HdfsAccess;
  jobs: Set<JobId>;
  /** The calls of `release` that wait until the token is cancelled, or is used again. */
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

/** Renews each HDFS delegation token while a job uses it, and cancels it a while after its last job has ended. */
export class DelegationTokenRenewer {
  readonly #deps: DelegationTokenRenewerDependencies;
  readonly #trackedTokens = new Map<string, TrackedToken>();

  constructor(deps: DelegationTokenRenewerDependencies) {
    this.#deps = deps;
  }

  /** Rejects if a token has expired. Resolves to warnings about the tokens that may be valid but cannot be renewed. */
  async check(stores: StoreAccessMap): Promise<string[]> {
    const { hdfs } = this.#deps.settings.current;
    const warnings = [];
    for (const { root, access, token } of delegationTokensIn(stores)) {
      const tracked = this.#trackedTokens.get(token);
      // An unused token's cancellation is put off, because the new job may still have files to upload.
      if (tracked?.jobs.size === 0) tracked.renewal.scheduleAt(Date.now() + hdfs.cancelAfter);
      try {
        const { renewDelegationToken } = await importDelegation();
        await renewDelegationToken(root, access, hdfs);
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

  /** Resolves once each of the job's tokens has been cancelled, or is in use by another job. */
  async release(job: JobId, stores: StoreAccessMap | undefined): Promise<void> {
    const cancellations: Promise<void>[] = [];
    for (const { token } of delegationTokensIn(stores)) {
      const tracked = this.#trackedTokens.get(token);
      if (!tracked?.jobs.has(job)) continue;
      tracked.jobs.delete(job);
      if (tracked.jobs.size > 0) continue;
      const delayMs = tracked.skipCancellation ? 0 : this.#deps.settings.current.hdfs.cancelAfter;
      tracked.renewal.scheduleAt(Date.now() + delayMs);
      cancellations.push(new Promise((resolve) => tracked.releaseWaiters.push(resolve)));
    }
    await Promise.all(cancellations);
  }

  tick(): void {
    for (const [token, tracked] of this.#trackedTokens) {
      tracked.renewal.runIfDue(
        () => (tracked.jobs.size > 0 ? this.#renew(tracked) : this.#cancel(token, tracked)),
        (error) => {
          for (const job of tracked.jobs)
            this.#deps.tracker.warn(job, this.#describeRenewalFailure(tracked.root, error));
        },
      );
    }
  }

  async #renew(tracked: TrackedToken): Promise<void> {
    for (const wakeWaiter of tracked.releaseWaiters.splice(0)) wakeWaiter();
    const { renewDelegationToken } = await importDelegation();
    const expiresAtMs = await renewDelegationToken(tracked.root, tracked.access, this.#deps.settings.current.hdfs);
    if (tracked.jobs.size > 0) tracked.renewal.scheduleBeforeExpiry(expiresAtMs);
  }

  async #cancel(token: string, tracked: TrackedToken): Promise<void> {
    const { settings, database, log } = this.#deps;
    if (!tracked.skipCancellation) {
      const { cancelDelegationToken } = await importDelegation();
      await database.confirmLeadership(); // A new leader may have a job that uses the token.
      if (tracked.jobs.size > 0) return;
      // If this fails, the token expires by itself, because nobody renews it any more.
      await cancelDelegationToken(tracked.root, tracked.access, settings.current.hdfs).catch((error: unknown) =>
        log.warn({ store: tracked.root, reason: errorMessage(error) }, "a delegation token could not be cancelled"),
      );
    }
    if (tracked.jobs.size === 0) this.#trackedTokens.delete(token);
    for (const wakeWaiter of tracked.releaseWaiters.splice(0)) wakeWaiter();
  }

  #describeRenewalFailure(root: string, error: unknown): string {
    const { renewer } = this.#deps.settings.current.hdfs;
    return `The delegation token for ${root} could not be renewed, so the job fails if it outlives it. ${errorMessage(error)} Its renewer must be ${renewer}.`;
  }
}
