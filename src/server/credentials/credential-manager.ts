// A job's credentials for S3 and HDFS are stored encrypted and apart from its spec, so that they go when the job ends.

import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { errorMessage, howdahError } from "../../model/errors.ts";
import { jobSerialOf, jobTermOf, type JobId } from "../../model/ids.ts";
import {
  formatKeyExpiryWarning,
  applyRenewedCredentials,
  findTemporaryS3Keys,
  type StoreAccessMap,
} from "../../model/store-access.ts";
import type { Log } from "../../system/log.ts";
import type { Vault } from "../../system/vault.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { assertDefined } from "../../util/assert.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { saveCredentials, listCredentialsRows, deleteCredentials } from "../db/secret-queries.ts";
import type { DbWrite } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import { DelegationTokenRenewer, delegationTokensIn } from "./delegation-tokens.ts";
import { RenewalSchedule } from "./renewal-schedule.ts";
import { assumeRole, findS3Role } from "./s3-roles.ts";

interface CredentialManagerDependencies {
  log: Log;
  database: TrackerDatabase;
  settings: SettingsFile;
  vault: Vault;
  tracker: Tracker;
}

/** How often to look again for the S3 role of a user who has none, because an administrator may add one. */
const MISSING_ROLE_RECHECK_MS = 30_000;

/** Checks, stores, renews and deletes the credentials of jobs. */
export class CredentialManager {
  readonly #deps: CredentialManagerDependencies;
  readonly #tokens: DelegationTokenRenewer;
  /** When to renew the keys of each job that has temporary S3 keys. */
  readonly #renewals = new Map<SubmittedJob, RenewalSchedule>();

  constructor(deps: CredentialManagerDependencies) {
    this.#deps = deps;
    this.#tokens = new DelegationTokenRenewer({
      settings: deps.settings,
      tracker: deps.tracker,
      log: deps.log,
      database: deps.database,
    });
  }

  /** Rejects if any credential has expired. Resolves to warnings about the credentials that cannot be renewed. */
  async check(user: string, stores: StoreAccessMap): Promise<string[]> {
    const notices = findTemporaryS3Keys(stores).flatMap(({ root, access, keys }) => {
      if (Date.parse(keys.expiresAt ?? "") <= Date.now())
        throw howdahError(
          "BAD_CREDENTIALS",
          `The temporary keys for ${root} expired at ${keys.expiresAt}.`,
          "Get new ones, and submit again.",
        );
      return findS3Role(user, access, this.#deps.settings.current) ? [] : formatKeyExpiryWarning(root, keys);
    });
    return [...notices, ...(await this.#tokens.check(stores))];
  }

  buildWrite(job: JobId, stores: StoreAccessMap): DbWrite {
    const row = {
      job: jobSerialOf(job),
      term: jobTermOf(job),
      sealed: this.#deps.vault.encrypt(JSON.stringify(stores), associatedDataOf(job)),
    };
    return saveCredentials(row);
  }

  /** Reads the stored credentials of all jobs, or of one job. */
  async read(onlySerial?: number): Promise<Map<JobId, StoreAccessMap>> {
    const { database, vault } = this.#deps;
    const rows = await listCredentialsRows(database.db, onlySerial);
    return new Map(
      rows.map(({ job, term, sealed }) => {
        const id = database.jobIdOf({ term, serial: job });
        return [id, JSON.parse(vault.decrypt(sealed, associatedDataOf(id))) as StoreAccessMap];
      }),
    );
  }

  startRenewing(job: SubmittedJob): void {
    this.#tokens.acquire(job.id, job.spec.stores);
    const expiries = findTemporaryS3Keys(job.spec.stores).map(({ keys }) => Date.parse(keys.expiresAt ?? "") || 0);
    if (expiries.length === 0) return;
    const renewal = new RenewalSchedule();
    renewal.scheduleBeforeExpiry(Math.min(...expiries));
    this.#renewals.set(job, renewal);
  }

  /** Stops renewing a job's credentials, and deletes them. The job's end must be durable. */
  release(job: SubmittedJob): void {
    this.#renewals.delete(job);
    if (job.spec.stores) this.#deleteCredentials(job.id, job.spec.stores);
  }

  /** Finishes the work of an earlier tracker, which stopped before it had cancelled the tokens of a job that ended. */
  cleanUpEndedJob(job: JobId, stores: StoreAccessMap): void {
    this.#tokens.acquire(job, stores);
    this.#deleteCredentials(job, stores);
  }

  tick(): void {
    const { tracker, log } = this.#deps;
    this.#tokens.tick();
    for (const [job, renewal] of this.#renewals) {
      renewal.runIfDue(
        () => this.#renewKeys(job, renewal),
        (error) => {
          log.warn({ job: job.id, reason: errorMessage(error) }, "a job's role could not be assumed");
          tracker.warn(
            job.id,
            "The job's temporary keys could not be renewed, and it fails if it outlives them. The tracker's log says why.",
          );
        },
      );
    }
  }

  async #renewKeys(job: SubmittedJob, renewal: RenewalSchedule): Promise<void> {
    const { settings, database, tracker } = this.#deps;
    const due = findTemporaryS3Keys(job.spec.stores).filter(({ access }) =>
      findS3Role(job.user, access, settings.current),
    );
    const role = due[0] && findS3Role(job.user, due[0].access, settings.current);
    if (!role) return renewal.scheduleAt(Date.now() + MISSING_ROLE_RECHECK_MS);
    const keys = await assumeRole(role, job, settings.current);
    if (!this.#renewals.has(job)) return;
    const stores = assertDefined(job.spec.stores, "a job with temporary keys has stores");
    const renewed = Object.fromEntries(due.map(({ root, access }) => [root, { ...access, keys }]));
    applyRenewedCredentials(stores, renewed);
    database.enqueueWrite(this.buildWrite(job.id, stores));
    tracker.sendRenewedCredentials(job);
    renewal.scheduleBeforeExpiry(Date.parse(keys.expiresAt!));
  }

  /**
   * S3 keys are deleted at once. A delegation token stays stored until it is cancelled, so that a restart can
   * cancel it.
   */
  #deleteCredentials(job: JobId, stores: StoreAccessMap): void {
    const { database } = this.#deps;
    const tokens = delegationTokensIn(stores);
    if (tokens.length > 0) {
      const onlyTokens = Object.fromEntries(tokens.map(({ root, access }) => [root, access]));
      database.enqueueWrite(this.buildWrite(job, onlyTokens));
    }
    void this.#tokens.release(job, stores).then(() => database.enqueueWrite(deleteCredentials(jobSerialOf(job))));
  }
}

const associatedDataOf = (job: JobId) => `the credentials of ${job}`;
