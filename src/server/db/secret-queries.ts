// The tables `credentials` and `secrets`. Callers encrypt and decrypt the values.

import type { CredentialsRow, Db, DbWrite } from "./tables.ts";
import { upsert } from "./upsert.ts";

/** Lists the store credentials of all jobs, or of one job. */
export function listCredentialsRows(db: Db, onlySerial?: number): Promise<CredentialsRow[]> {
  const all = db.selectFrom("credentials").selectAll();
  return (onlySerial === undefined ? all : all.where("job", "=", onlySerial)).execute();
}

export function saveCredentials(row: CredentialsRow): DbWrite {
  return upsert("credentials", "job", row);
}

export function deleteCredentials(serial: number): DbWrite {
  return (db) => db.deleteFrom("credentials").where("job", "=", serial).execute();
}

export async function findEncryptedSecret(db: Db, name: string): Promise<string | undefined> {
  const row = await db.selectFrom("secrets").select("sealed").where("name", "=", name).executeTakeFirst();
  return row?.sealed;
}

export function saveEncryptedSecret(name: string, ciphertext: string): DbWrite {
  return upsert("secrets", "name", { name, sealed: ciphertext });
}
