import type { WorkerStats } from "../../protocol/schemas/monitoring.ts";
import type { Resources } from "../../model/spec.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { TrackerConnection, type RetryOptions } from "./connection.ts";

/** Fetches the resources that each connected worker has allocated to its running tasks, by the worker's name. */
export async function fetchWorkerUsage(
  access: TrackerAccess,
  options: RetryOptions,
): Promise<Map<string, Resources>> {
  const connection = new TrackerConnection(access, options);
  try {
    const stats = await connection.json<WorkerStats[]>({ path: "/workers/vitals" });
    return new Map(stats.map(({ name, used }) => [name, used]));
  } finally {
    connection.close();
  }
}
