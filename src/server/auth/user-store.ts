import { randomBytes } from "node:crypto";
import { howdahError } from "../../model/errors.ts";
import { hashSecret, generateSecret } from "../../net/secrets.ts";
import { parsePinnedToken, formatPinnedToken } from "../../net/tls-trust.ts";
import type { NewToken, TokenInfo, UserInfo, UserSettings } from "../../protocol/api.ts";
import { Semaphore } from "../../util/concurrency.ts";
import { epochMsToIso } from "../db/row-mapping.ts";
import type { DbWrite, TokenRow, UserRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import {
  listUserRows,
  listTokenRows,
  saveUser,
  deleteTokensOfUser,
  deleteToken,
  insertToken,
} from "../db/user-queries.ts";
import { auditEntry, type Actor } from "./audit.ts";

/** The one user whose tasks may run under a worker's own account. */
export const FIRST_ADMINISTRATOR = "admin";
const MAX_TOKENS_PER_USER = 100;

export interface AuthenticatedIdentity {
  tokenId: string;
  /** The token's user, or null for a worker's token. */
  user: UserInfo | null;
}

/** Users and their tokens. All are held in memory, and each change is written to the database first. */
export class UserStore {
  readonly #database: TrackerDatabase;
  /** The certificate authority's fingerprint, which is the last part of each token. Null for a tracker without TLS. */
  readonly pin: string | null;
  /** Users by name. Removed users stay, because the clean-up of their last jobs still needs their account. */
  readonly #users = new Map<string, { info: UserInfo; removed: boolean; generation: number }>();
  /** Tokens by the hash of their secret. */
  readonly #tokens = new Map<string, TokenRow>();
  readonly #mutex = new Semaphore(1);

  static async load(database: TrackerDatabase, pin: string | null): Promise<UserStore> {
    const userStore = new UserStore(database, pin);
    for (const row of await listUserRows(database.db)) userStore.#cacheUser(row);
    for (const row of await listTokenRows(database.db)) userStore.#tokens.set(row.hash, row);
    return userStore;
  }

  private constructor(database: TrackerDatabase, pin: string | null) {
    this.#database = database;
    this.pin = pin;
  }

  authenticate(token: string): AuthenticatedIdentity {
    const unauthenticatedError = (problem: string) =>
      howdahError(
        "UNAUTHENTICATED",
        problem,
        "Get a token from an administrator, then set HOWDAH_TOKEN or run `howdah login`.",
      );
    if (!token) throw unauthenticatedError("The request has no token.");
    const row = this.#tokens.get(hashSecret(parsePinnedToken(token).secret));
    if (!row)
      throw unauthenticatedError("The token is not valid: it was revoked, is cut short, or is another tracker's.");
    if (hasExpired(row)) throw unauthenticatedError(`The token expired at ${epochMsToIso(row.expires_at)}.`);
    return { tokenId: row.id, user: row.user_name === null ? null : this.getUser(row.user_name) };
  }

  isValidToken(token: string): boolean {
    const row = this.#tokens.get(hashSecret(parsePinnedToken(token).secret));
    return row !== undefined && !hasExpired(row);
  }

  /** Returns null once the token has expired or been revoked. */
  userOfToken(id: string): UserInfo | null {
    const row = [...this.#tokens.values()].find((token) => token.id === id);
    return row?.user_name && !hasExpired(row) ? this.getUser(row.user_name) : null;
  }

  listUsers(): UserInfo[] {
    const present = [...this.#users.values()].flatMap(({ info, removed }) => (removed ? [] : info));
    return present.toSorted((a, b) => a.name.localeCompare(b.name));
  }

  getUser(name: string): UserInfo {
    const entry = this.#users.get(name);
    if (entry && !entry.removed) return entry.info;
    throw howdahError("NOT_FOUND", `There is no user named ${name}.`, "`howdah user list` shows them.");
  }

  hasUser(name: string): boolean {
    return this.#users.get(name)?.removed === false;
  }

  osUserOf(name: string): string | null {
    return this.#users.get(name)?.info.osUser ?? null;
  }

  /**
   * Returns the name that owns a user's private entries in the workers' caches. A user's `generation` counts the
   * removed users who had the same name, so a new user never gets a removed user's entries.
   */
  cacheOwnerOf(name: string): string {
    const generation = this.#generationOf(name);
    return generation === 0 ? name : `${name}/${generation}`;
  }

  listTokens(): TokenInfo[] {
    return [...this.#tokens.values()].map(toTokenInfo);
  }

  /** Adds a user with a token. If a removed user had the name, `releaseName` moves that user's data to `formerName`. */
  addUser(
    actor: Actor,
    user: UserInfo,
    lifetimeMs: number | null,
    releaseName?: (formerName: string) => Promise<void>,
  ): Promise<NewToken> {
    return this.#mutex.withPermit(async () => {
      if (this.hasUser(user.name)) {
        throw howdahError(
          "CONFLICT",
          `There is already a user named ${user.name}.`,
          "`howdah user token` gives a user another token, and `howdah user set` changes one.",
        );
      }
      const generation = this.#users.has(user.name) ? this.#generationOf(user.name) + 1 : 0;
      if (generation > 0) await releaseName?.(`${user.name}~${generation}`);
      const row = toUserRow(user, generation);
      const token = this.#createToken(user.name, lifetimeMs);
      await this.#database.tryWrite({
        writes: [saveUser(row), token.write],
        audit: auditEntry(actor, "user.add", user.name, JSON.stringify(user)),
      });
      this.#cacheUser(row);
      return token.activate();
    });
  }

  changeUser(actor: Actor, name: string, changes: Partial<UserSettings>): Promise<UserInfo> {
    return this.#mutex.withPermit(async () => {
      if (changes.isAdministrator === false) checkNotFirstAdministrator(name);
      const row = toUserRow({ ...this.getUser(name), ...changes }, this.#generationOf(name));
      await this.#database.tryWrite({
        writes: [saveUser(row)],
        audit: auditEntry(actor, "user.set", name, JSON.stringify(changes)),
      });
      return this.#cacheUser(row);
    });
  }

  removeUser(actor: Actor, name: string): Promise<void> {
    return this.#mutex.withPermit(async () => {
      checkNotFirstAdministrator(name);
      const row = { ...toUserRow(this.getUser(name), this.#generationOf(name)), removed: 1 };
      await this.#database.tryWrite({
        writes: [saveUser(row), deleteTokensOfUser(name)],
        audit: auditEntry(actor, "user.remove", name),
      });
      this.#cacheUser(row);
      for (const [hash, token] of this.#tokens) if (token.user_name === name) this.#tokens.delete(hash);
    });
  }

  /** Issues a token for a user, or for workers if `user` is null. */
  issueToken(actor: Actor, user: string | null, lifetimeMs: number | null): Promise<NewToken> {
    return this.#mutex.withPermit(async () => {
      if (user !== null) this.getUser(user); // Throws if there is no such user.
      const validTokens = [...this.#tokens.values()].filter((row) => row.user_name === user && !hasExpired(row));
      if (validTokens.length >= MAX_TOKENS_PER_USER) {
        throw howdahError(
          "CONFLICT",
          `${user ?? "The workers"} would have more than the limit of ${MAX_TOKENS_PER_USER} tokens.`,
          "Revoke some first.",
        );
      }
      const token = this.#createToken(user, lifetimeMs);
      await this.#database.tryWrite({
        writes: [token.write],
        audit: auditEntry(actor, "token.issue", token.id, `for ${user ?? "workers"}`),
      });
      return token.activate();
    });
  }

  revokeToken(actor: Actor, { id, user }: TokenInfo): Promise<void> {
    return this.#mutex.withPermit(async () => {
      await this.#database.tryWrite({
        writes: [deleteToken(id)],
        audit: auditEntry(actor, "token.revoke", id, `of ${user ?? "workers"}`),
      });
      for (const [hash, token] of this.#tokens) if (token.id === id) this.#tokens.delete(hash);
    });
  }

  deleteTokensExpiredBefore(atMs: number): void {
    for (const [hash, { id, expires_at }] of this.#tokens) {
      if (expires_at === null || expires_at >= atMs) continue;
      this.#tokens.delete(hash);
      this.#database.enqueueWrite(deleteToken(id));
    }
  }

  #generationOf(name: string): number {
    return this.#users.get(name)?.generation ?? 0;
  }

  /** The token is not valid until `activate` is called, which must follow the commit of `write`. */
  #createToken(
    user: string | null,
    lifetimeMs: number | null,
  ): { id: string; write: DbWrite; activate(): NewToken } {
    const id = randomBytes(6).toString("hex");
    const secret = `hwd_${id}_${generateSecret()}`;
    const now = Date.now();
    const row = {
      id,
      hash: hashSecret(secret),
      user_name: user,
      created_at: now,
      expires_at: lifetimeMs && now + lifetimeMs,
    };
    return {
      id,
      write: insertToken(row),
      activate: () => {
        this.#tokens.set(row.hash, row);
        return { ...toTokenInfo(row), token: formatPinnedToken(secret, this.pin) };
      },
    };
  }

  #cacheUser({ name, is_administrator, groups, os_user, removed, generation }: UserRow): UserInfo {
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

function toTokenInfo({ id, user_name, created_at, expires_at }: TokenRow): TokenInfo {
  return { id, user: user_name, createdAt: epochMsToIso(created_at), expiresAt: epochMsToIso(expires_at) };
}

function toUserRow({ name, isAdministrator, groups, osUser }: UserInfo, generation: number): UserRow {
  return {
    name,
    is_administrator: Number(isAdministrator),
    groups: JSON.stringify(groups),
    os_user: osUser,
    removed: 0,
    generation,
  };
}

function checkNotFirstAdministrator(name: string): void {
  if (name !== FIRST_ADMINISTRATOR) return;
  throw howdahError(
    "CONFLICT",
    `${name} is the cluster's first administrator, and must stay one.`,
    "Add other users for daily work.",
  );
}
