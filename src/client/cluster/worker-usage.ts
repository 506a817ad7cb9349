import type { WorkerStats } from "../../protocol/monitoring.ts";
import type { Resources } from "../../model/spec.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { TrackerConnection, type RetryOptions } from "./connection.ts";

/** What the running tasks of each connected worker were given, by its name. */
export async function fetchWorkerUsage(
  access: TrackerAccess,
  options: RetryOptions,
): Promise<Map<string, Resources>> {
  const connection = new TrackerConnection(access, options);
  try {
    const vitals = await connection.json<WorkerStats[]>({ path: "/workers/vitals" });
    return new Map(vitals.map(({ name, used }) => [name, used]));
  } finally {
    connection.close();
  }
}
