// The tables `users`, `tokens` and `sessions`.

import type { Db, DbWrite, SessionRow, TokenRow, UserRow } from "./tables.ts";
import { upsert } from "./upsert.ts";

export function listUserRows(db: Db): Promise<UserRow[]> {
  return db.selectFrom("users").selectAll().execute();
}

export function saveUser(row: UserRow): DbWrite {
  return upsert("users", "name", row);
}

/** Lists the tokens, oldest first. */
export function listTokenRows(db: Db): Promise<TokenRow[]> {
  return db.selectFrom("tokens").selectAll().orderBy("created_at").execute();
}

export function insertToken(row: TokenRow): DbWrite {
  return (db) => db.insertInto("tokens").values(row).execute();
}

export function deleteToken(id: string): DbWrite {
  return (db) => db.deleteFrom("tokens").where("id", "=", id).execute();
}

export function deleteTokensOfUser(user: string): DbWrite {
  return (db) => db.deleteFrom("tokens").where("user_name", "=", user).execute();
}

/** Lists browser sessions and sign-in links in the order in which they expire. */
export function listSessionRows(db: Db): Promise<SessionRow[]> {
  return db.selectFrom("sessions").selectAll().orderBy("expires_at").execute();
}

export function insertSession(row: SessionRow): DbWrite {
  return (db) => db.insertInto("sessions").values(row).execute();
}

export function deleteSession(hash: string): DbWrite {
  return (db) => db.deleteFrom("sessions").where("hash", "=", hash).execute();
}
