import { howdahError } from "../../model/errors.ts";
import type { BrowserSession } from "../../protocol/schemas/monitoring.ts";
import { hashSecret, generateSecret } from "../../net/secrets.ts";
import type { Parts } from "../parts.ts";
import type { DbWrite, SessionRow } from "../db/tables.ts";
import { epochMsToIso } from "../db/row-mapping.ts";
import { auditEntry, type Caller } from "./audit.ts";
import type { AuthenticatedIdentity } from "./user-store.ts";

type Needs = Pick<Parts, "store" | "directory">;
export type BrowserSessionKind = "link" | "session";

const TOKEN_PREFIXES = { link: "hwl_", session: "hws_" };
const LIFETIME_MS = { link: 15 * 60_000, session: 7 * 86_400_000 };
/** Of each kind. One more ends the oldest. */
const MAX_SESSIONS_PER_TOKEN = 50;

export function sessionKindOf(token: string): BrowserSessionKind | null {
  return (["link", "session"] as const).find((kind) => token.startsWith(TOKEN_PREFIXES[kind])) ?? null;
}

/**
 * Browsers that are signed in, and the one-time links with which they may. Each stands for the token that it came from,
 * and ends with it. They are stored, so that a page outlasts a restart.
 */
export class BrowserSessionStore {
  readonly #parts: Needs;
  /** By hash, the oldest first. */
  readonly #rows: Map<string, SessionRow>;

  static async load(parts: Needs): Promise<BrowserSessionStore> {
    return new BrowserSessionStore(
      parts,
      await parts.store.db.selectFrom("sessions").selectAll().orderBy("expires_at").execute(),
    );
  }

  private constructor(parts: Needs, rows: SessionRow[]) {
    this.#parts = parts;
    this.#rows = new Map(rows.map((row) => [row.hash, row]));
  }

  authenticate(secret: string): AuthenticatedIdentity {
    const row = this.#rows.get(hashSecret(secret));
    const user = row && row.expires_at > Date.now() && this.#parts.directory.userOfToken(row.token_id);
    if (user) return { tokenId: row.token_id, user };
    const problem =
      sessionKindOf(secret) === "link" ? "This link has been used, or has expired." : "The sign-in has ended.";
    throw howdahError("UNAUTHENTICATED", problem, "`howdah ui` prints a new link.");
  }

  /** `proof` is a token, or a link's secret, which is used up. */
  async begin(caller: Caller, credential: string, kind: BrowserSessionKind): Promise<BrowserSession> {
    const link = sessionKindOf(credential) === "link" ? this.#rows.get(hashSecret(credential)) : undefined;
    const { tokenId } = sessionKindOf(credential)
      ? this.authenticate(credential)
      : this.#parts.directory.authenticate(credential);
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
    const cutoffMs = this.#parts.store.clock.cutoffMs(LIFETIME_MS.session);
    const expired = [...this.#rows.values()]
      .filter((other) => other.expires_at <= cutoffMs)
      .slice(0, MAX_SESSIONS_PER_TOKEN);
    const ended = [...(link ? [link] : []), ...siblings.slice(0, 1 - MAX_SESSIONS_PER_TOKEN), ...expired];
    // Before anything is awaited, so that of two who bring one link only the first gets in.
    if (link) this.#rows.delete(link.hash);
    try {
      await this.#parts.store.tryWrite({
        writes: [
          ...ended.map(({ hash }) => deleteSessionWrite(hash)),
          (db) => db.insertInto("sessions").values(row).execute(),
        ],
        audit: auditEntry(
          caller,
          `session.${kind === "link" ? "link" : "begin"}`,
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
    await this.#parts.store.tryWrite({
      writes: [deleteSessionWrite(row.hash)],
      audit: auditEntry(caller, "session.end", row.token_id),
    });
    this.#rows.delete(row.hash);
  }
}

function deleteSessionWrite(hash: string): DbWrite {
  return (db) => db.deleteFrom("sessions").where("hash", "=", hash).execute();
}
