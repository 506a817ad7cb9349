import type { WorkerVitals } from "../../protocol/insight.ts";
import type { Resources } from "../../model/spec.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { Connection, type RetryOptions } from "./connection.ts";

/** What the running tasks of each connected worker were given, by its name. */
export async function fetchWorkerUse(
  access: TrackerAccess,
  options: RetryOptions,
): Promise<Map<string, Resources>> {
  const connection = new Connection(access, options);
  try {
    const vitals = await connection.json<WorkerVitals[]>({ path: "/workers/vitals" });
    return new Map(vitals.map(({ name, used }) => [name, used]));
  } finally {
    connection.close();
  }
}
