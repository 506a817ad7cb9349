import type { AttemptId } from "../../model/ids.ts";
import type { WorkerLogStore } from "./log-store.ts";
import type { TrackerLink } from "./tracker-link.ts";

/**
 * Offers the tracker the logs that an earlier process left in the worker's folder. It offers one attempt's at a time,
 * since there may be very many, and running attempts' logs must not wait behind them.
 */
export async function handOverOrphanedLogs(
  attempts: AttemptId[],
  logs: WorkerLogStore,
  link: TrackerLink,
): Promise<void> {
  for (const attempt of attempts) {
    const sizes = await logs.readOrphanedSizes(attempt);
    if (sizes) await link.offerOrphanedLogs(attempt, sizes);
  }
}
