// Translates the settings into the forms that the scheduler and the tracker's core take.

import type { SchedulerPolicy } from "../../scheduler/protocol.ts";
import type { ClusterDefaults } from "../../tracker/scheduler-adapter.ts";
import type { TrackerSettings } from "./schema.ts";

export function toSchedulingPolicy({ queues, localityDelay, setAside }: TrackerSettings): SchedulerPolicy {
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

export function toClusterDefaults({ queues, cache }: TrackerSettings, queue: string): ClusterDefaults {
  const memory = queues.get(queue)?.defaultTaskMemory;
  return {
    publicPrefixes: cache.publicPrefixes,
    withDefaultResources: (asked) => (memory ? { memory, ...asked } : asked),
    isLocal: false,
  };
}
