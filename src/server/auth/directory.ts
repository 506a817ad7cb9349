import { randomBytes } from "node:crypto";
import type { NewToken, TokenInfo, UserInfo, UserSettings } from "../../protocol/api.ts";
import { Gate } from "../../util/deferred.ts";
import { refusal } from "../../model/errors.ts";
import { hashOfSecret, newSecret } from "../../net/secrets.ts";
import { splitToken, withPin } from "../../net/trust.ts";
import type { Write } from "../db/batch.ts";
import { isoTime } from "../db/rows.ts";
import type { Store } from "../db/store.ts";
import type { TokenRow, UserRow } from "../db/tables.ts";
import { upsert } from "../db/upsert.ts";
import { act, type Actor } from "./audit.ts";

/** The one user whose tasks may run under a worker's own account. */
export const FIRST_ADMINISTRATOR = "admin";
const MAX_TOKENS_PER_USER = 100;

export interface Identity {
  tokenId: string;
  /** Null for a worker. */
  user: UserInfo | null;
}

/** Users and tokens. They are few, so all are held in memory, and each change is stored before it is made there. */
export class Directory {
  readonly #store: Store;
  /** What tokens end in. Null for a tracker that does without TLS. */
  readonly pin: string | null;
  /** Those that were removed too, whose last jobs still need their account to clean up. */
  readonly #users = new Map<string, { info: UserInfo; removed: boolean; generation: number }>();
  /** By hash. */
  readonly #tokens = new Map<string, TokenRow>();
  readonly #oneAtATime = new Gate(1);

  static async load(store: Store, pin: string | null): Promise<Directory> {
    const directory = new Directory(store, pin);
    for (const row of await store.db.selectFrom("users").selectAll().execute()) directory.#remember(row);
    for (const row of await store.db.selectFrom("tokens").selectAll().orderBy("created_at").execute())
      directory.#tokens.set(row.hash, row);
    return directory;
  }

  private constructor(store: Store, pin: string | null) {
    this.#store = store;
    this.pin = pin;
  }

  identify(token: string): Identity {
    const refuse = (problem: string) =>
      refusal(
        "UNAUTHENTICATED",
        problem,
        "Get a token from an administrator, then set HOWDAH_TOKEN or run `howdah login`.",
      );
    if (!token) throw refuse("The request has no token.");
    const row = this.#tokens.get(hashOfSecret(splitToken(token).secret));
    if (!row) throw refuse("The token is not valid: it was revoked, is cut short, or is another tracker's.");
    if (hasExpired(row)) throw refuse(`The token expired at ${isoTime(row.expires_at)}.`);
    return { tokenId: row.id, user: row.user_name === null ? null : this.user(row.user_name) };
  }

  accepts(token: string): boolean {
    const row = this.#tokens.get(hashOfSecret(splitToken(token).secret));
    return row !== undefined && !hasExpired(row);
  }

  /** Null once the token has ended. */
  userOfToken(id: string): UserInfo | null {
    const row = [...this.#tokens.values()].find((token) => token.id === id);
    return row?.user_name && !hasExpired(row) ? this.user(row.user_name) : null;
  }

  users(): UserInfo[] {
    const present = [...this.#users.values()].flatMap(({ info, removed }) => (removed ? [] : info));
    return present.toSorted((a, b) => a.name.localeCompare(b.name));
  }

  user(name: string): UserInfo {
    const entry = this.#users.get(name);
    if (entry && !entry.removed) return entry.info;
    throw refusal("NOT_FOUND", `There is no user named ${name}.`, "`howdah user list` shows them.");
  }

  has(name: string): boolean {
    return this.#users.get(name)?.removed === false;
  }

  osUserOf(name: string): string | null {
    return this.#users.get(name)?.info.osUser ?? null;
  }

  /** Whose a user's private entries in the workers' caches are. It differs between users who have had one name. */
  cacheOwnerOf(name: string): string {
    const generation = this.#generationOf(name);
    return generation === 0 ? name : `${name}/${generation}`;
  }

  tokens(): TokenInfo[] {
    return [...this.#tokens.values()].map(infoOf);
  }

  /** If a removed user had the name, `release` first moves what was theirs to the name that it is given. */
  addUser(
    actor: Actor,
    user: UserInfo,
    lifeMs: number | null,
    release?: (formerName: string) => Promise<void>,
  ): Promise<NewToken> {
    return this.#oneAtATime.pass(async () => {
      if (this.has(user.name)) {
        throw refusal(
          "CONFLICT",
          `There is already a user named ${user.name}.`,
          "`howdah user token` gives a user another token, and `howdah user set` changes one.",
        );
      }
      const generation = this.#users.has(user.name) ? this.#generationOf(user.name) + 1 : 0;
      if (generation > 0) await release?.(`${user.name}~${generation}`);
      const row = rowOf(user, generation);
      const token = this.#mint(user.name, lifeMs);
      await this.#store.offer({
        writes: [upsert("users", "name", row), token.write],
        audit: act(actor, "user.add", user.name, JSON.stringify(user)),
      });
      this.#remember(row);
      return token.enter();
    });
  }

  changeUser(actor: Actor, name: string, changes: Partial<UserSettings>): Promise<UserInfo> {
    return this.#oneAtATime.pass(async () => {
      if (changes.isAdministrator === false) keepFirstAdministrator(name);
      const row = rowOf({ ...this.user(name), ...changes }, this.#generationOf(name));
      await this.#store.offer({
        writes: [upsert("users", "name", row)],
        audit: act(actor, "user.set", name, JSON.stringify(changes)),
      });
      return this.#remember(row);
    });
  }

  removeUser(actor: Actor, name: string): Promise<void> {
    return this.#oneAtATime.pass(async () => {
      keepFirstAdministrator(name);
      const row = { ...rowOf(this.user(name), this.#generationOf(name)), removed: 1 };
      const revoke: Write = (db) => db.deleteFrom("tokens").where("user_name", "=", name).execute();
      await this.#store.offer({
        writes: [upsert("users", "name", row), revoke],
        audit: act(actor, "user.remove", name),
      });
      this.#remember(row);
      for (const [hash, token] of this.#tokens) if (token.user_name === name) this.#tokens.delete(hash);
    });
  }

  /** With no user, the token is a worker's. */
  issueToken(actor: Actor, user: string | null, lifeMs: number | null): Promise<NewToken> {
    return this.#oneAtATime.pass(async () => {
      if (user !== null) this.user(user);
      if (
        [...this.#tokens.values()].filter((row) => row.user_name === user && !hasExpired(row)).length >=
        MAX_TOKENS_PER_USER
      ) {
        throw refusal(
          "CONFLICT",
          `${user ?? "The workers"} would have more than the limit of ${MAX_TOKENS_PER_USER} tokens.`,
          "Revoke some first.",
        );
      }
      const token = this.#mint(user, lifeMs);
      await this.#store.offer({
        writes: [token.write],
        audit: act(actor, "token.issue", token.id, `for ${user ?? "workers"}`),
      });
      return token.enter();
    });
  }

  revokeToken(actor: Actor, { id, user }: TokenInfo): Promise<void> {
    return this.#oneAtATime.pass(async () => {
      const write: Write = (db) => db.deleteFrom("tokens").where("id", "=", id).execute();
      await this.#store.offer({
        writes: [write],
        audit: act(actor, "token.revoke", id, `of ${user ?? "workers"}`),
      });
      for (const [hash, token] of this.#tokens) if (token.id === id) this.#tokens.delete(hash);
    });
  }

  forgetTokensExpiredBefore(atMs: number): void {
    for (const [hash, { id, expires_at }] of this.#tokens) {
      if (expires_at === null || expires_at >= atMs) continue;
      this.#tokens.delete(hash);
      this.#store.decide((db) => db.deleteFrom("tokens").where("id", "=", id).execute());
    }
  }

  #generationOf(name: string): number {
    return this.#users.get(name)?.generation ?? 0;
  }

  #mint(user: string | null, lifeMs: number | null): { id: string; write: Write; enter(): NewToken } {
    const id = randomBytes(6).toString("hex");
    const secret = `hwd_${id}_${newSecret()}`;
    const now = Date.now();
    const row = {
      id,
      hash: hashOfSecret(secret),
      user_name: user,
      created_at: now,
      expires_at: lifeMs && now + lifeMs,
    };
    return {
      id,
      write: (db) => db.insertInto("tokens").values(row).execute(),
      enter: () => {
        this.#tokens.set(row.hash, row);
        return { ...infoOf(row), token: withPin(secret, this.pin) };
      },
    };
  }

  #remember({ name, is_administrator, groups, os_user, removed, generation }: UserRow): UserInfo {
    const info = {
      name,
      isAdministrator: is_administrator === 1,
      groups: JSON.parse(groups) as string[],
      osUser: os_user,
    };
    this.#users.set(name, { info, removed: removed === 1, generation });
    return info;
  }
}

const hasExpired = ({ expires_at }: TokenRow) => expires_at !== null && expires_at <= Date.now();

function infoOf({ id, user_name, created_at, expires_at }: TokenRow): TokenInfo {
  return { id, user: user_name, createdAt: isoTime(created_at), expiresAt: isoTime(expires_at) };
}

function rowOf({ name, isAdministrator, groups, osUser }: UserInfo, generation: number): UserRow {
  return {
    name,
    is_administrator: Number(isAdministrator),
    groups: JSON.stringify(groups),
    os_user: osUser,
    removed: 0,
    generation,
  };
}

function keepFirstAdministrator(name: string): void {
  if (name !== FIRST_ADMINISTRATOR) return;
  throw refusal(
    "CONFLICT",
    `${name} is the cluster's first administrator, and must stay one.`,
    "Add other users for daily work.",
  );
}
