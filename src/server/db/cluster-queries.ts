// The tables that describe the cluster itself: `cluster`, `queues`, `workers` and `pools`.

import type { QueueState } from "../../protocol/api.ts";
import type { Db, DbWrite, PoolRow, WorkerRow } from "./tables.ts";
import { upsert } from "./upsert.ts";

export async function readLastPort(db: Db): Promise<number> {
  const row = await db.selectFrom("cluster").select("last_port").executeTakeFirstOrThrow();
  return row.last_port;
}

export function saveLastPort(port: number): DbWrite {
  return (db) => db.updateTable("cluster").set({ last_port: port }).execute();
}

export async function readQueueStates(db: Db): Promise<Map<string, QueueState>> {
  const rows = await db.selectFrom("queues").selectAll().execute();
  return new Map(rows.map(({ name, state }) => [name, state]));
}

export function saveQueueState(name: string, state: QueueState): DbWrite {
  return upsert("queues", "name", { name, state });
}

export function listWorkerRows(db: Db): Promise<WorkerRow[]> {
  return db.selectFrom("workers").selectAll().execute();
}

/** Copies the row, so the caller may go on changing it before the write runs. */
export function saveWorker(row: WorkerRow): DbWrite {
  return upsert("workers", "name", { ...row });
}

export function deleteWorker(name: string): DbWrite {
  return (db) => db.deleteFrom("workers").where("name", "=", name).execute();
}

export function listPoolRows(db: Db): Promise<PoolRow[]> {
  return db.selectFrom("pools").selectAll().execute();
}

export function savePool(row: PoolRow): DbWrite {
  return upsert("pools", "place", row);
}

export function deletePool(key: string): DbWrite {
  return (db) => db.deleteFrom("pools").where("place", "=", key).execute();
}
