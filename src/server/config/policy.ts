// The settings, in the scheduler's terms.

import type { Policy } from "../../scheduler/protocol.ts";
import type { Venue } from "../../tracker/scheduling-terms.ts";
import type { Settings } from "./schema.ts";

export function policyOf({ queues, localityDelay, setAside }: Settings): Policy {
  const policies = [...queues].map(([name, queue]) => {
    const {
      weight,
      minimum,
      maximum,
      runningJobs = Infinity,
      runningJobsPerUser = Infinity,
      preemptAfter = Infinity,
    } = queue;
    return [
      name,
      { weight, minimum, maximum, runningJobs, runningJobsPerUser, preemptAfterMs: preemptAfter },
    ] as const;
  });
  return {
    queues: new Map(policies),
    localityDelayMs: localityDelay,
    setAside: { afterJobs: setAside.afterJobs, forMs: setAside.for },
  };
}

export function venueOf({ queues, cache }: Settings, queue: string): Venue {
  const memory = queues.get(queue)?.defaultTaskMemory;
  return {
    publicPrefixes: cache.publicPrefixes,
    allot: (asked) => (memory ? { memory, ...asked } : asked),
    isLocal: false,
  };
}
