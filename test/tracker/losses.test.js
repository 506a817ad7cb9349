import { expect, test } from "vitest";
import { streamingJob } from "../../src/hadoop/streaming/streaming-job.ts";
import { JobRecord } from "../../src/tracker/job-record.ts";
import { Tracker } from "../../src/tracker/tracker.ts";

test("a job whose workers never last until its reduce ends is failed, and not begun again for ever", async () => {
  const later = [];
  const nothing = () => {};
  const journal = {
    jobChanged: nothing,
    attemptChanged: nothing,
    attemptCompleted: nothing,
    whenDurable: (action) => later.push(action),
  };
  const tracker = new Tracker(journal, () => 0);
  const record = new JobRecord({
    id: "job_1_0001",
    nonce: "n",
    user: "alice",
    spec: await streamingJob(["-input", "in", "-output", "out"]),
  });
  tracker.add(record, { publicPrefixes: [], withDefaultResources: (asked) => asked, isLocal: true }, nothing);
  const split = { file: { path: "/in", size: 1, version: "" }, start: 0, length: 1, aligned: false };
  const results = {
    plan: { plan: [[split]] },
    map: { mapOutput: { bytes: 1, digest: 1, heaviest: [] } },
    abort: {},
  };

  let workers = 0;
  for (; record.finishedAt === null && workers < 50; workers++) {
    const name = `worker-${workers}`;
    const handleCommand = ({ attempt, work }) => {
      const result = results[work?.kind];
      if (result)
        tracker.handleReport(name, {
          attempt,
          event: { kind: "ended", outcome: { kind: "succeeded", result } },
          freeScratchBytes: 1e9,
        });
    };
    tracker.updateWorker({ name, host: name, rack: null, capacity: { cpus: 1 }, url: "", status: "open" });
    tracker.connect(name, handleCommand, { attempts: [], jobs: [] });
    while (later.length > 0) later.shift()();
    tracker.markWorkerLost(name, { code: "WORKER_LOST", message: "", remedy: "" });
  }
  // Ten workers lose the output, the next finds that out, and the last runs the abort.
  expect([record.state, workers]).toEqual(["FAILED", 12]);
  expect(record.resultSoFar().failures[0].failure.message).toContain("lost with its worker 10 times");
});
