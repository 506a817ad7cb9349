// A real tracker, with a fake worker that sends unusual messages.

import { on, once } from "node:events";
import { createServer } from "node:http";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { CACHE_ENTRY_STATES } from "../../src/model/files/cache-stats.ts";
import { LINK_VERSION } from "../../src/protocol/worker-link.ts";
import { hashSecret } from "../../src/net/secrets.ts";
import { seeded } from "../support/arbitraries.js";
import { startCluster } from "../support/cluster.js";
import { mutationsOf } from "../support/fuzz.js";
import { IN_OUT } from "../support/sandbox.js";

const SECRET = "s".repeat(32);
const zeros = (names) => Object.fromEntries(names.map((name) => [name, 0]));
const HEALTH = {
  unhealthyReason: null,
  cache: {
    ...zeros(["budgetBytes", "reservedBytes", "longestStallMs"]),
    entries: zeros(CACHE_ENTRY_STATES),
    totals: zeros(["hits", "misses", "evictions", "failures", "cancellations", "downloadedBytes"]),
  },
};
const HEARTBEAT = { kind: "heartbeat", ...HEALTH };
const READY = {
  kind: "ready",
  attempts: ["attempt_1_0001_m_000000_0"],
  jobs: ["job_1_0001"],
  hints: [["a", 1]],
  ...HEALTH,
};

const reportOf = (attempt, event) => ({
  kind: "report",
  report: { attempt, event, freeScratchBytes: 1e9, logBytes: { stdout: 0, stderr: 0 }, phases: [0, 0, 0] },
});

async function start() {
  const cluster = await startCluster({ workers: 0, settings: { limits: { requestsPerSecond: 10_000 } } });
  const server = createServer((_request, response) => response.end(hashSecret(SECRET)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const hello = {
    kind: "hello",
    version: LINK_VERSION,
    name: "ada",
    identity: SECRET,
    session: SECRET,
    url: `http://127.0.0.1:${server.address().port}`,
    host: "here",
    capacity: { cpus: 2, memory: 2 ** 32 },
    rack: null,
    publicKey: "",
  };
  const connect = async () => {
    const headers = { authorization: `Bearer ${cluster.workerToken}` };
    const socket = new WebSocket(`${cluster.url.replace("http", "ws")}/api/v1/worker/link`, { headers });
    const heard = on(socket, "message", { close: ["close"] });
    await once(socket, "open");
    const say = (message) => socket.send(JSON.stringify(message));
    /** The next message of one of these kinds, or a refusal. */
    const hear = async (...kinds) => {
      for (;;) {
        const message = JSON.parse((await heard.next()).value[0]);
        if ([...kinds, "refused"].includes(message.kind)) return message;
      }
    };
    return {
      say,
      hear,
      async close() {
        socket.close();
        if (socket.readyState !== WebSocket.CLOSED) await once(socket, "close");
      },
    };
  };
  return { cluster, hello, connect };
}

async function expectUnharmed(cluster) {
  expect([
    (await cluster.http("GET", "/metrics")).status,
    cluster.tracker.stderr.match(/.*"(error|fatal)".*/g),
  ]).toEqual([200, null]);
}

test("an odd message at any point of joining is taken, or is refused with a remedy", async () => {
  const { cluster, hello, connect } = await start();
  const turns = [
    [hello, "credentials"],
    [READY, "welcome"],
    [HEARTBEAT, "heartbeat"],
  ];
  const messages = [
    hello,
    READY,
    HEARTBEAT,
    { kind: "cacheHints", hints: [["a", 1]] },
    reportOf(READY.attempts[0], { kind: "warning", text: "" }),
  ];
  const cases = fc.oneof(
    ...messages.map((message, turn) => fc.tuple(fc.constant(Math.min(turn, 2)), mutationsOf(message))),
    fc.tuple(fc.nat(2), fc.constantFrom(...messages, null, 7, [])),
  );
  const ends = new Set();
  const property = fc.asyncProperty(cases, async ([turn, odd]) => {
    const link = await connect();
    for (const [message, kind] of turns.slice(0, turn)) {
      link.say(message);
      expect(await link.hear(kind)).toMatchObject({ kind });
    }
    link.say(odd);
    link.say(HEARTBEAT);
    const { kind, failure } = await link.hear("heartbeat");
    ends.add(kind);
    if (failure)
      expect(failure).toMatchObject({
        code: expect.toBeOneOf(["BAD_REQUEST", "JOIN_REFUSED"]),
        remedy: expect.stringMatching(/\w/),
      });
    await link.close();
  });
  await fc.assert(property, { ...seeded(150), endOnFailure: true });
  expect(ends.size).toBe(2);
  await expectUnharmed(cluster);
});

test("odd news of an attempt costs at most that attempt, and never the link or the tracker", async () => {
  const { cluster, hello, connect } = await start();
  cluster.box.write({ in: "a\n" });
  const spec = await cluster.streaming(IN_OUT);
  const split = {
    file: { path: "/in", size: 2, version: "1" },
    start: 0,
    length: 2,
    aligned: false,
    hosts: ["here"],
  };
  const results = {
    plan: { plan: [[split]], layout: { reduces: 1, boundaries: null, inputBytes: 2 } },
    map: {
      mapOutput: { bytes: 9, digest: 1, heaviest: [[0, 9]] },
      hotKeys: [{ partition: 0, key: "a", records: 1, bytes: 9 }],
      counters: [["group", "name", "1"]],
    },
    reduce: { files: [{ name: "part-00000", size: 3 }] },
    commit: {},
  };
  const ending = (result) => ({ kind: "ended", outcome: { kind: "succeeded", result } });
  const failure = { code: "FETCH_FAILED", message: "", remedy: "", damagedMap: "attempt_1_0001_m_000009_0" };
  const progress = { fraction: 0.5, scratchBytes: 1, status: "", stderrTail: "", phase: "wait" };
  const cases = fc
    .constantFrom(...Object.keys(results))
    .chain((kind) =>
      fc.tuple(
        fc.constant(kind),
        fc.oneof(
          fc.constantFrom(...Object.values(results)).map(ending),
          mutationsOf(results[kind]).map(ending),
          mutationsOf({ kind: "ended", outcome: { kind: "failed", failure } }),
          mutationsOf({ kind: "progress", progress }),
        ),
      ),
    );
  const link = await connect();
  for (const [message, kind] of [
    [hello, "credentials"],
    [{ ...READY, attempts: [], jobs: [] }, "welcome"],
  ]) {
    link.say(message);
    await link.hear(kind);
  }
  const property = fc.asyncProperty(cases, async ([oddKind, odd]) => {
    const { id } = await cluster.jobs.submit(spec);
    for (let isOddYet = false; ;) {
      const { command, failure: refusal } = await link.hear("command");
      expect(refusal).toBeUndefined();
      if (command.kind === "release") break;
      if (command.kind !== "launch") continue;
      if (command.work.kind === oddKind && !isOddYet) link.say(reportOf(command.attempt, odd));
      isOddYet ||= command.work.kind === oddKind;
      link.say(reportOf(command.attempt, ending(results[command.work.kind] ?? {})));
    }
    expect((await cluster.jobs.wait(id)).state).toBe("SUCCEEDED");
    for (const view of ["timeline", "partitions", "attempts"])
      expect((await cluster.http("GET", `/api/v1/jobs/${id}/${view}`)).status, view).toBe(200);
  });
  await fc.assert(property, { ...seeded(60), endOnFailure: true });
  await expectUnharmed(cluster);
});
