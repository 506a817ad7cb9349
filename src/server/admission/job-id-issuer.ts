import { howdahError } from "../../model/errors.ts";
import { formatJobId, jobTermOf, type JobId } from "../../model/ids.ts";
import { isSameSecret } from "../../net/secrets.ts";
import type { JobIdReservation } from "../../protocol/api.ts";
import type { Vault } from "../../system/vault.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { UserStore } from "../auth/user-store.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { findRestoredEpoch } from "../db/terms.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { DiskSpaceGuard } from "../disk-space-guard.ts";

interface JobIdIssuerDependencies {
  database: TrackerDatabase;
  vault: Vault;
  users: UserStore;
  settings: SettingsFile;
  disk: DiskSpaceGuard;
}

const RESERVE_AGAIN = "Reserve a new id. For a Java job, run its driver again.";

/**
 * Issues the ids of jobs that have not been submitted yet. Only the last serial is stored. Everything else about a
 * reservation is in its signed proof, so an id that is never used leaves nothing to clean up.
 */
export class JobIdIssuer {
  readonly #deps: JobIdIssuerDependencies;

  constructor(deps: JobIdIssuerDependencies) {
    this.#deps = deps;
  }

  /** Resolves once the id's serial is durable, so that no later tracker issues it again. */
  async reserve(caller: Caller): Promise<JobIdReservation> {
    const { database, disk } = this.#deps;
    disk.checkRoom();
    database.cluster.last_job++;
    const id = formatJobId(database.cluster.term, database.cluster.last_job);
    await database.tryWrite({ audit: auditEntry(caller, "job.reserve", id) });
    return { id, proof: this.#buildProof(caller, id, database.cluster.commits, database.clock.now()) };
  }

  /** Throws unless the id was issued to this user, and no job can have had it except one that is still in history. */
  async verify(caller: Caller, { id, proof }: JobIdReservation): Promise<void> {
    const { database, settings } = this.#deps;
    const [commits = NaN, issuedAtMs = NaN] = proof.split(".").map(Number);
    if (!isSameSecret(proof, this.#buildProof(caller, id, commits, issuedAtMs)))
      throw howdahError("ACCESS_DENIED", `The id ${id} was not reserved for ${caller.user.name}.`, RESERVE_AGAIN);
    if (issuedAtMs < database.clock.cutoffMs(settings.current.keep.history))
      throw howdahError("CONFLICT", `The reservation of ${id} is older than the tracker's history.`, RESERVE_AGAIN);
    // A backup from before the reservation has an older last serial, so the serial may have been issued again.
    const position = { cluster: database.cluster.id, term: jobTermOf(id), commits };
    if ((await findRestoredEpoch(database.db, database.cluster, position)) !== null)
      throw howdahError(
        "CONFLICT",
        `The tracker was restored from a copy that is older than ${id}.`,
        RESERVE_AGAIN,
      );
  }

  #buildProof({ user }: Caller, id: JobId, commits: number, issuedAtMs: number): string {
    const { vault, users, database } = this.#deps;
    // The cache owner tells a user from a removed user who had the same name.
    const subject = [database.cluster.id, users.cacheOwnerOf(user.name), id, commits, issuedAtMs].join(" ");
    return [commits, issuedAtMs, vault.deriveToken("jobId", subject)].join(".");
  }
}
