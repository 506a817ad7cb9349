import { howdahError } from "../../model/errors.ts";
import { hashSecret, generateSecret } from "../../net/secrets.ts";
import type { BrowserSession } from "../../protocol/schemas/monitoring.ts";
import { epochMsToIso } from "../db/row-mapping.ts";
import type { SessionRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import { listSessionRows, deleteSession, insertSession } from "../db/user-queries.ts";
import { auditEntry, type Caller } from "./audit.ts";
import type { AuthenticatedIdentity, UserStore } from "./user-store.ts";

interface BrowserSessionStoreDependencies {
  database: TrackerDatabase;
  users: UserStore;
}
export type BrowserSessionKind = "link" | "session";

const TOKEN_PREFIXES = { link: "hwl_", session: "hws_" };
const LIFETIME_MS = { link: 15 * 60_000, session: 7 * 86_400_000 };
/** The most links, and the most sessions, that one token may have. Making one more ends the oldest. */
const MAX_SESSIONS_PER_TOKEN = 50;

export function sessionKindOf(token: string): BrowserSessionKind | null {
  return (["link", "session"] as const).find((kind) => token.startsWith(TOKEN_PREFIXES[kind])) ?? null;
}

/**
 * The sessions of signed-in browsers, and the one-time links that start such sessions. Each acts as the token that it
 * was made from, and ends with that token. Both kinds are stored, so that an open page outlasts a restart.
 */
export class BrowserSessionStore {
  readonly #deps: BrowserSessionStoreDependencies;
  /** Sessions and links by the hash of their secret, oldest first. */
  readonly #rows: Map<string, SessionRow>;

  static async load(deps: BrowserSessionStoreDependencies): Promise<BrowserSessionStore> {
    return new BrowserSessionStore(deps, await listSessionRows(deps.database.db));
  }

  private constructor(deps: BrowserSessionStoreDependencies, rows: SessionRow[]) {
    this.#deps = deps;
    this.#rows = new Map(rows.map((row) => [row.hash, row]));
  }

  authenticate(secret: string): AuthenticatedIdentity {
    const row = this.#rows.get(hashSecret(secret));
    const user = row && row.expires_at > Date.now() && this.#deps.users.userOfToken(row.token_id);
    if (user) return { tokenId: row.token_id, user };
    const problem =
      sessionKindOf(secret) === "link" ? "This link has been used, or has expired." : "The sign-in has ended.";
    throw howdahError("UNAUTHENTICATED", problem, "`howdah ui` prints a new link.");
  }

  /** Makes a link or a session. `credential` is a token, or the secret of a link, which is then used up. */
  async begin(caller: Caller, credential: string, kind: BrowserSessionKind): Promise<BrowserSession> {
    const link = sessionKindOf(credential) === "link" ? this.#rows.get(hashSecret(credential)) : undefined;
    const { tokenId } = sessionKindOf(credential)
      ? this.authenticate(credential)
      : this.#deps.users.authenticate(credential);
    const token = TOKEN_PREFIXES[kind] + generateSecret();
    const row = {
      hash: hashSecret(token),
      token_id: tokenId,
      is_link: Number(kind === "link"),
      expires_at: Date.now() + LIFETIME_MS[kind],
    };
    const siblings = [...this.#rows.values()].filter(
      (other) => other.token_id === tokenId && other.is_link === row.is_link,
    );
    const cutoffMs = this.#deps.database.clock.cutoffMs(LIFETIME_MS.session);
    const expired = [...this.#rows.values()]
      .filter((other) => other.expires_at <= cutoffMs)
      .slice(0, MAX_SESSIONS_PER_TOKEN);
    const keptCount = MAX_SESSIONS_PER_TOKEN - 1; // The new row takes the last place.
    const evicted = siblings.slice(0, -keptCount);
    const ended = [...(link ? [link] : []), ...evicted, ...expired];
    // The link is removed before anything is awaited, so that only the first of two requests with it succeeds.
    if (link) this.#rows.delete(link.hash);
    try {
      await this.#deps.database.tryWrite({
        writes: [...ended.map(({ hash }) => deleteSession(hash)), insertSession(row)],
        audit: auditEntry(
          caller,
          kind === "link" ? "session.link" : "session.begin",
          tokenId,
          link ? "by a link" : "",
        ),
      });
    } catch (error) {
      if (link) this.#rows.set(link.hash, link);
      throw error;
    }
    for (const { hash } of ended) this.#rows.delete(hash);
    this.#rows.set(row.hash, row);
    return { token, expiresAt: epochMsToIso(row.expires_at) };
  }

  async end(caller: Caller, secret: string): Promise<void> {
    const row = this.#rows.get(hashSecret(secret));
    if (!row)
      throw howdahError(
        "BAD_REQUEST",
        "This is a token, and not a browser's session.",
        "`howdah token revoke` ends a token.",
      );
    await this.#deps.database.tryWrite({
      writes: [deleteSession(row.hash)],
      audit: auditEntry(caller, "session.end", row.token_id),
    });
    this.#rows.delete(row.hash);
  }
}
