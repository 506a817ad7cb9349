import { errorMessage } from "../../model/errors.ts";
import type { Log } from "../../system/log.ts";
import { sleepUnlessAborted } from "../../util/sleep-unless-aborted.ts";
import type { CertificateAuthority } from "../auth/certificate-authority.ts";
import type { UserStore } from "../auth/user-store.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { nextAuditDeletion } from "../db/audit-queries.ts";
import { nextJobDeletion } from "../db/job-queries.ts";
import type { DbWrite } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { TrackerEndpoint } from "../endpoint.ts";
import type { LogStore } from "../logs/log-store.ts";
import type { StagingArea } from "../staging/staging-area.ts";
import type { WorkerRegistry } from "../workers/registry.ts";

interface HousekeeperDependencies {
  log: Log;
  database: TrackerDatabase;
  settings: SettingsFile;
  endpoint: TrackerEndpoint;
  authority: CertificateAuthority;
  staging: StagingArea;
  workers: WorkerRegistry;
  users: UserStore;
  logStore: LogStore;
}

const TICK_MS = 1000;
const MAX_SWEEP_INTERVAL_MS = 60_000;
const CLOCK_STORE_INTERVAL_MS = 3_600_000;
const DAY_MS = 86_400_000;
const LOST_WORKER_RETENTION_MS = DAY_MS;
const EXPIRED_TOKEN_RETENTION_MS = 30 * DAY_MS;

/** Deletes data that has been kept for long enough, and renews the tracker's certificate. */
export class Housekeeper {
  readonly #deps: HousekeeperDependencies;

  constructor(deps: HousekeeperDependencies) {
    this.#deps = deps;
  }

  /** Runs until the signal fires. */
  async run(signal: AbortSignal): Promise<void> {
    const { settings, endpoint, authority, database, log } = this.#deps;
    let certificate = { issuedAtMs: Date.now(), settings: settings.current };
    let sweptAtMs = performance.now();
    let clockStoredAtMs = performance.now();
    while (await sleepUnlessAborted(TICK_MS, signal)) {
      try {
        // The age counts in both directions, because a certificate made while the clock was ahead is not valid yet.
        const isCertificateOld = Math.abs(Date.now() - certificate.issuedAtMs) > DAY_MS;
        if (isCertificateOld || certificate.settings !== settings.current) {
          certificate = { issuedAtMs: Date.now(), settings: settings.current };
          await endpoint.renewCertificate(authority, settings.current);
        }
        const sweepIntervalMs = Math.min(MAX_SWEEP_INTERVAL_MS, ...Object.values(settings.current.keep));
        if (performance.now() - sweptAtMs < sweepIntervalMs) continue;
        sweptAtMs = performance.now();
        await this.#deleteExpiredData(signal);
        if (performance.now() - clockStoredAtMs < CLOCK_STORE_INTERVAL_MS) continue;
        clockStoredAtMs = performance.now();
        await database.confirmLeadership(); // The empty commit stores the retention clock of a tracker that is idle.
      } catch (error) {
        log.warn({ reason: errorMessage(error) }, "housekeeping failed, and will be tried again");
      }
    }
  }

  async #deleteExpiredData(signal: AbortSignal): Promise<void> {
    const { settings, staging, workers, users, database, logStore } = this.#deps;
    const { db, clock } = database;
    const { history, audit } = settings.current.keep;
    staging.removeExpired();
    database.checkWritable();
    workers.removeLostBefore(clock.cutoffMs(LOST_WORKER_RETENTION_MS));
    users.deleteTokensExpiredBefore(clock.cutoffMs(EXPIRED_TOKEN_RETENTION_MS));
    await this.#deleteInBatches(() => nextJobDeletion(db, clock.cutoffMs(history)), signal);
    await this.#deleteInBatches(() => nextAuditDeletion(db, clock.cutoffMs(audit)), signal);
    await logStore.expire(clock.cutoffMs(settings.current.keep.logs), signal);
  }

  async #deleteInBatches(nextDeletion: () => Promise<DbWrite | null>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const deletion = await nextDeletion();
      if (!deletion) return;
      await this.#deps.database.tryWrite({ writes: [deletion] });
    }
  }
}
