import type { PoolStore, StoredPool } from "../../autoscale/dependencies.ts";
import type { Vault } from "../../system/vault.ts";
import { deletePool, listPoolRows, savePool } from "../db/cluster-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";

const associatedDataOf = (key: string) => `the pool ${key}`;

/**
 * Keeps the autoscaler's pools in the tracker's database. A pool's settings may hold secrets, so they are
 * encrypted.
 */
export class EncryptedPoolStore implements PoolStore {
  readonly #database: TrackerDatabase;
  readonly #vault: Vault;

  constructor(database: TrackerDatabase, vault: Vault) {
    this.#database = database;
    this.#vault = vault;
  }

  async load(): Promise<Map<string, StoredPool>> {
    const pools = new Map<string, StoredPool>();
    for (const { place: key, sealed } of await listPoolRows(this.#database.db))
      pools.set(key, JSON.parse(this.#vault.decrypt(sealed, associatedDataOf(key))) as StoredPool);
    return pools;
  }

  save(key: string, pool: StoredPool): void {
    const sealed = this.#vault.encrypt(JSON.stringify(pool), associatedDataOf(key));
    this.#database.enqueueWrite(savePool({ place: key, sealed }));
  }

  delete(key: string): void {
    this.#database.enqueueWrite(deletePool(key));
  }
}
