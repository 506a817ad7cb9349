// Jobs' credentials are sealed in a table of their own, apart from their specs, so that they go when the job ends.

import {
  formatKeyExpiryWarning,
  applyRenewedCredentials,
  findTemporaryS3Keys,
  type StoreAccessMap,
} from "../../model/store-access.ts";
import { errorMessage, howdahError } from "../../model/errors.ts";
import { jobSerialOf, jobTermOf, type JobId } from "../../model/ids.ts";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import type { Parts } from "../parts.ts";
import type { DbWrite } from "../db/tables.ts";
import { upsert } from "../db/upsert.ts";
import { RenewalSchedule } from "./renewal-schedule.ts";
import { assumeRole, findS3Role } from "./s3-roles.ts";
import { DelegationTokenRenewer, delegationTokensIn } from "./delegation-tokens.ts";

type Needs = Pick<Parts, "log" | "store" | "settings" | "vault" | "core">;

export class CredentialManager {
  readonly #parts: Needs;
  readonly #tokens: DelegationTokenRenewer;
  /** The jobs that have temporary keys. */
  readonly #renewals = new Map<SubmittedJob, RenewalSchedule>();

  constructor(parts: Needs) {
    this.#parts = parts;
    this.#tokens = new DelegationTokenRenewer(parts);
  }

  /** Rejects if any has expired. Resolves to what the user should know of the others. */
  async check(user: string, stores: StoreAccessMap): Promise<string[]> {
    const notices = findTemporaryS3Keys(stores).flatMap(({ root, access, keys }) => {
      if (Date.parse(keys.expiresAt ?? "") <= Date.now())
        throw howdahError(
          "BAD_CREDENTIALS",
          `The temporary keys for ${root} expired at ${keys.expiresAt}.`,
          "Get new ones, and submit again.",
        );
      return findS3Role(user, access, this.#parts.settings.current) ? [] : formatKeyExpiryWarning(root, keys);
    });
    return [...notices, ...(await this.#tokens.check(stores))];
  }

  buildWrite(job: JobId, stores: StoreAccessMap): DbWrite {
    const row = {
      job: jobSerialOf(job),
      term: jobTermOf(job),
      sealed: this.#parts.vault.encrypt(JSON.stringify(stores), associatedDataOf(job)),
    };
    return upsert("credentials", "job", row);
  }

  /** Those of all jobs, or of one. */
  async read(onlySerial?: number): Promise<Map<JobId, StoreAccessMap>> {
    const { store, vault } = this.#parts;
    const all = store.db.selectFrom("credentials").selectAll();
    const rows = await (onlySerial === undefined ? all : all.where("job", "=", onlySerial)).execute();
    return new Map(
      rows.map(({ job, term, sealed }) => {
        const id = store.jobIdOf({ term, serial: job });
        return [id, JSON.parse(vault.decrypt(sealed, associatedDataOf(id))) as StoreAccessMap];
      }),
    );
  }

  startRenewing(job: SubmittedJob): void {
    this.#tokens.acquire(job.id, job.spec.stores);
    const expiries = findTemporaryS3Keys(job.spec.stores).map(({ keys }) => Date.parse(keys.expiresAt ?? "") || 0);
    if (expiries.length > 0)
      this.#renewals
        .set(job, new RenewalSchedule())
        .get(job)!
        .scheduleBeforeExpiry(Math.min(...expiries));
  }

  /** The job's end must be stored. */
  release(job: SubmittedJob): void {
    this.#renewals.delete(job);
    if (job.spec.stores) this.#deleteCredentials(job.id, job.spec.stores);
  }

  /** For a job that ended under an earlier tracker, which may not have got to cancel its tokens. */
  cleanUpEndedJob(job: JobId, stores: StoreAccessMap): void {
    this.#tokens.acquire(job, stores);
    this.#deleteCredentials(job, stores);
  }

  tick(): void {
    const { core, log } = this.#parts;
    this.#tokens.tick();
    for (const [job, renewal] of this.#renewals) {
      renewal.runIfDue(
        () => this.#renewKeys(job, renewal),
        (error) => {
          log.warn({ job: job.id, reason: errorMessage(error) }, "a job's role could not be assumed");
          core.warn(
            job.id,
            "The job's temporary keys could not be renewed, and it fails if it outlives them. The tracker's log says why.",
          );
        },
      );
    }
  }

  async #renewKeys(job: SubmittedJob, renewal: RenewalSchedule): Promise<void> {
    const { settings, store, core } = this.#parts;
    const due = findTemporaryS3Keys(job.spec.stores).filter(({ access }) =>
      findS3Role(job.user, access, settings.current),
    );
    if (due.length === 0) return renewal.scheduleBeforeExpiry(Date.now() + 60_000); // An administrator may yet map a role.
    const keys = await assumeRole(findS3Role(job.user, due[0]!.access, settings.current)!, job, settings.current);
    if (!this.#renewals.has(job)) return;
    applyRenewedCredentials(
      job.spec.stores,
      Object.fromEntries(due.map(({ root, access }) => [root, { ...access, keys }])),
    );
    store.enqueueWrite(this.buildWrite(job.id, job.spec.stores!));
    core.sendRenewedCredentials(job);
    renewal.scheduleBeforeExpiry(Date.parse(keys.expiresAt!));
  }

  /** Keys go at once. A token stays until it is cancelled, so that a restart does not leave it alive. */
  #deleteCredentials(job: JobId, stores: StoreAccessMap): void {
    const { store } = this.#parts;
    const tokens = delegationTokensIn(stores);
    if (tokens.length > 0)
      store.enqueueWrite(
        this.buildWrite(job, Object.fromEntries(tokens.map(({ root, access }) => [root, access]))),
      );
    void this.#tokens
      .release(job, stores)
      .then(() =>
        store.enqueueWrite((db) => db.deleteFrom("credentials").where("job", "=", jobSerialOf(job)).execute()),
      );
  }
}

const associatedDataOf = (job: JobId) => `the credentials of ${job}`;
