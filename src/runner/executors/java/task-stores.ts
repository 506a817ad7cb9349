import { StoreCalls } from "../../../jvm/store-calls.ts";
import type { BridgeCalls } from "../../../jvm/bridge.ts";
import { badOptionError } from "../../../model/errors.ts";
import { storeRootOf } from "../../../model/files/locations.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import type { AttemptContext } from "../../attempt/context.ts";
import { jobStores } from "../../job-stores.ts";

const PROGRESS_INTERVAL_MS = 1000;

/** Lets one attempt's JVM use the job's stores, and no others. */
export function openTaskStores(
  context: AttemptContext<JavaSpec>,
  spoolFolder: string,
): Pick<StoreCalls, "calls" | "close"> {
  const stores = new StoreCalls({
    openStore(location) {
      const root = storeRootOf(location);
      if (context.spec.stores?.[root]) return;
      throw badOptionError(
        `The job has no credentials for ${root}, which its driver did not use and its properties do not name.`,
        `Name it in any property, as in -D mapreduce.job.hdfs-servers=${root}.`,
      );
    },
    storeAt: (location) => jobStores.at(location),
    getSpoolFolder: () => spoolFolder,
  });
  const calls = Object.entries(stores.calls).map(([name, call]) => [
    name,
    (...args: never[]) => whileReportingProgress(context, async () => call(...args)),
  ]);
  return { calls: Object.fromEntries(calls) as BridgeCalls, close: () => stores.close() };
}

/** A JVM cannot report progress while it waits for a store. A store that stalls has a time-out of its own. */
export async function whileReportingProgress<T>({ reporter }: AttemptContext, work: () => Promise<T>): Promise<T> {
  const timer = setInterval(() => reporter.reportProgress(), PROGRESS_INTERVAL_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
