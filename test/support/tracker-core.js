// The tracker's core alone, with a journal that stores nothing and that the test flushes.

import { commandJob } from "../../src/client/specs/command-job.ts";
import { formatJobId } from "../../src/model/ids.ts";
import { JobRecord } from "../../src/tracker/job-record.ts";
import { Tracker } from "../../src/tracker/tracker.ts";

const CLUSTER_DEFAULTS = { publicPrefixes: [], withDefaultResources: (asked) => asked, isLocal: true };
const nothing = () => {};

export async function trackerCore() {
  const command = await commandJob({ command: ["true"], environment: {} });
  const changed = new Set();
  let actions = [];
  let serial = 0;
  const journal = {
    jobChanged: (record) => changed.add(record),
    attemptChanged: nothing,
    attemptCompleted: nothing,
    whenDurable: (action) => actions.push(action),
  };
  const tracker = new Tracker(journal, () => 0);
  return {
    tracker,

    add: (changes = {}) => {
      const id = formatJobId(1, ++serial);
      const record = new JobRecord({ id, nonce: id, user: "alice", spec: { ...command, ...changes } });
      tracker.add(record, CLUSTER_DEFAULTS, nothing);
      return record;
    },

    /** Commits until nothing waits, and returns the most jobs that one commit held. */
    flush: () => {
      let most = changed.size;
      while (actions.length > 0) {
        const due = actions;
        actions = [];
        changed.clear();
        for (const action of due) action();
        most = Math.max(most, changed.size);
      }
      return most;
    },
  };
}
