import { refusal } from "../../model/errors.ts";
import type { Session } from "../../protocol/insight.ts";
import { hashOfSecret, newSecret } from "../../net/secrets.ts";
import type { Parts } from "../parts.ts";
import type { Write } from "../db/batch.ts";
import { isoTime } from "../db/rows.ts";
import type { SessionRow } from "../db/tables.ts";
import { act, type Caller } from "./audit.ts";
import type { Identity } from "./directory.ts";

type Needs = Pick<Parts, "store" | "directory">;
export type SessionKind = "link" | "session";

const PREFIXES = { link: "hwl_", session: "hws_" };
const LIFE_MS = { link: 15 * 60_000, session: 7 * 86_400_000 };
/** Of each kind. One more ends the oldest. */
const MAX_PER_TOKEN = 50;

export function sessionKindOf(token: string): SessionKind | null {
  return (["link", "session"] as const).find((kind) => token.startsWith(PREFIXES[kind])) ?? null;
}

/**
 * Browsers that are signed in, and the one-time links with which they may. Each stands for the token that it came from,
 * and ends with it. They are stored, so that a page outlasts a restart.
 */
export class Sessions {
  readonly #parts: Needs;
  /** By hash, the oldest first. */
  readonly #rows: Map<string, SessionRow>;

  static async load(parts: Needs): Promise<Sessions> {
    return new Sessions(
      parts,
      await parts.store.db.selectFrom("sessions").selectAll().orderBy("expires_at").execute(),
    );
  }

  private constructor(parts: Needs, rows: SessionRow[]) {
    this.#parts = parts;
    this.#rows = new Map(rows.map((row) => [row.hash, row]));
  }

  identify(secret: string): Identity {
    const row = this.#rows.get(hashOfSecret(secret));
    const user = row && row.expires_at > Date.now() && this.#parts.directory.userOfToken(row.token_id);
    if (user) return { tokenId: row.token_id, user };
    const problem =
      sessionKindOf(secret) === "link" ? "This link has been used, or has expired." : "The sign-in has ended.";
    throw refusal("UNAUTHENTICATED", problem, "`howdah ui` prints a new link.");
  }

  /** `proof` is a token, or a link's secret, which is used up. */
  async begin(caller: Caller, proof: string, kind: SessionKind): Promise<Session> {
    const link = sessionKindOf(proof) === "link" ? this.#rows.get(hashOfSecret(proof)) : undefined;
    const { tokenId } = sessionKindOf(proof) ? this.identify(proof) : this.#parts.directory.identify(proof);
    const token = PREFIXES[kind] + newSecret();
    const row = {
      hash: hashOfSecret(token),
      token_id: tokenId,
      is_link: Number(kind === "link"),
      expires_at: Date.now() + LIFE_MS[kind],
    };
    const siblings = [...this.#rows.values()].filter(
      (other) => other.token_id === tokenId && other.is_link === row.is_link,
    );
    const cutoffMs = this.#parts.store.clock.cutoff(LIFE_MS.session);
    const expired = [...this.#rows.values()]
      .filter((other) => other.expires_at <= cutoffMs)
      .slice(0, MAX_PER_TOKEN);
    const ended = [...(link ? [link] : []), ...siblings.slice(0, 1 - MAX_PER_TOKEN), ...expired];
    // Before anything is awaited, so that of two who bring one link only the first gets in.
    if (link) this.#rows.delete(link.hash);
    try {
      await this.#parts.store.offer({
        writes: [
          ...ended.map(({ hash }) => removal(hash)),
          (db) => db.insertInto("sessions").values(row).execute(),
        ],
        audit: act(caller, `session.${kind === "link" ? "link" : "begin"}`, tokenId, link ? "by a link" : ""),
      });
    } catch (error) {
      if (link) this.#rows.set(link.hash, link);
      throw error;
    }
    for (const { hash } of ended) this.#rows.delete(hash);
    this.#rows.set(row.hash, row);
    return { token, expiresAt: isoTime(row.expires_at) };
  }

  async end(caller: Caller, secret: string): Promise<void> {
    const row = this.#rows.get(hashOfSecret(secret));
    if (!row)
      throw refusal(
        "BAD_REQUEST",
        "This is a token, and not a browser's session.",
        "`howdah token revoke` ends a token.",
      );
    await this.#parts.store.offer({ writes: [removal(row.hash)], audit: act(caller, "session.end", row.token_id) });
    this.#rows.delete(row.hash);
  }
}

function removal(hash: string): Write {
  return (db) => db.deleteFrom("sessions").where("hash", "=", hash).execute();
}
