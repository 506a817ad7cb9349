// Jobs' credentials are sealed in a table of their own, apart from their specs, so that they go when the job ends.

import { expiryNotice, takeRenewal, temporaryKeysIn, type Accesses } from "../../model/access.ts";
import { messageOf, refusal } from "../../model/errors.ts";
import { serialOf, termOf, type JobId } from "../../model/ids.ts";
import type { Job } from "../../model/work.ts";
import type { Parts } from "../parts.ts";
import type { Write } from "../db/batch.ts";
import { upsert } from "../db/upsert.ts";
import { Renewal } from "./renewal.ts";
import { assumeRole, roleFor } from "./roles.ts";
import { DelegationTokens, tokensIn } from "./tokens.ts";

type Needs = Pick<Parts, "log" | "store" | "settings" | "vault" | "core">;

export class CredentialKeeper {
  readonly #parts: Needs;
  readonly #tokens: DelegationTokens;
  /** The jobs that have temporary keys. */
  readonly #renewals = new Map<Job, Renewal>();

  constructor(parts: Needs) {
    this.#parts = parts;
    this.#tokens = new DelegationTokens(parts);
  }

  /** Rejects if any has expired. Resolves to what the user should know of the others. */
  async check(user: string, stores: Accesses): Promise<string[]> {
    const notices = temporaryKeysIn(stores).flatMap(({ root, access, keys }) => {
      if (Date.parse(keys.expiresAt ?? "") <= Date.now())
        throw refusal(
          "BAD_CREDENTIALS",
          `The temporary keys for ${root} expired at ${keys.expiresAt}.`,
          "Get new ones, and submit again.",
        );
      return roleFor(user, access, this.#parts.settings.current) ? [] : expiryNotice(root, keys);
    });
    return [...notices, ...(await this.#tokens.check(stores))];
  }

  write(job: JobId, stores: Accesses): Write {
    const row = {
      job: serialOf(job),
      term: termOf(job),
      sealed: this.#parts.vault.seal(JSON.stringify(stores), ownerOf(job)),
    };
    return upsert("credentials", "job", row);
  }

  /** Those of all jobs, or of one. */
  async read(only?: number): Promise<Map<JobId, Accesses>> {
    const { store, vault } = this.#parts;
    const all = store.db.selectFrom("credentials").selectAll();
    const rows = await (only === undefined ? all : all.where("job", "=", only)).execute();
    return new Map(
      rows.map(({ job, term, sealed }) => {
        const id = store.jobIdOf({ term, serial: job });
        return [id, JSON.parse(vault.open(sealed, ownerOf(id))) as Accesses];
      }),
    );
  }

  take(job: Job): void {
    this.#tokens.take(job.id, job.spec.stores);
    const expiries = temporaryKeysIn(job.spec.stores).map(({ keys }) => Date.parse(keys.expiresAt ?? "") || 0);
    if (expiries.length > 0)
      this.#renewals
        .set(job, new Renewal())
        .get(job)!
        .plan(Math.min(...expiries));
  }

  /** The job's end must be stored. */
  release(job: Job): void {
    this.#renewals.delete(job);
    if (job.spec.stores) this.#forget(job.id, job.spec.stores);
  }

  /** For a job that ended under an earlier tracker, which may not have got to cancel its tokens. */
  clearUp(job: JobId, stores: Accesses): void {
    this.#tokens.take(job, stores);
    this.#forget(job, stores);
  }

  tick(): void {
    const { core, log } = this.#parts;
    this.#tokens.tick();
    for (const [job, renewal] of this.#renewals) {
      renewal.runIfDue(
        () => this.#renewKeys(job, renewal),
        (error) => {
          log.warn({ job: job.id, reason: messageOf(error) }, "a job's role could not be assumed");
          core.warn(
            job.id,
            "The job's temporary keys could not be renewed, and it fails if it outlives them. The tracker's log says why.",
          );
        },
      );
    }
  }

  async #renewKeys(job: Job, renewal: Renewal): Promise<void> {
    const { settings, store, core } = this.#parts;
    const due = temporaryKeysIn(job.spec.stores).filter(({ access }) =>
      roleFor(job.user, access, settings.current),
    );
    if (due.length === 0) return renewal.plan(Date.now() + 60_000); // An administrator may yet map a role.
    const keys = await assumeRole(roleFor(job.user, due[0]!.access, settings.current)!, job, settings.current);
    if (!this.#renewals.has(job)) return;
    takeRenewal(job.spec.stores, Object.fromEntries(due.map(({ root, access }) => [root, { ...access, keys }])));
    store.decide(this.write(job.id, job.spec.stores!));
    core.tellOfRenewal(job);
    renewal.plan(Date.parse(keys.expiresAt!));
  }

  /** Keys go at once. A token stays until it is cancelled, so that a restart does not leave it alive. */
  #forget(job: JobId, stores: Accesses): void {
    const { store } = this.#parts;
    const tokens = tokensIn(stores);
    if (tokens.length > 0)
      store.decide(this.write(job, Object.fromEntries(tokens.map(({ root, access }) => [root, access]))));
    void this.#tokens
      .giveUp(job, stores)
      .then(() => store.decide((db) => db.deleteFrom("credentials").where("job", "=", serialOf(job)).execute()));
  }
}

const ownerOf = (job: JobId) => `the credentials of ${job}`;
