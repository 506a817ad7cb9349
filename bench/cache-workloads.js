// Workloads for the dependency cache: hits, eviction, unpacking an archive, and cancelling a download.

import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  createReadStream,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { commandJob } from "howdah";
import { withCluster } from "./cluster.js";
import { ensureData } from "./data.js";
import { measure, median, secondsOf } from "./measure.js";
import { importSource } from "../test/support/source.js";

const HIT_TASKS = 500;
const EVICTIONS = 200_000;
const ARCHIVE = { bytes: 500e6, files: 10_000 };

/** Serves files by their paths, and an endless stream of zeros at /endless. */
async function withServer(work) {
  const server = createServer(({ method, url }, response) => {
    if (url === "/endless")
      return method === "HEAD"
        ? response.end()
        : server.emit("endless", createReadStream("/dev/zero").pipe(response));
    response.writeHead(200, { etag: '"1"', "content-length": statSync(url).size });
    return method === "HEAD" ? response.end() : createReadStream(url, { highWaterMark: 1 << 20 }).pipe(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return work(`http://127.0.0.1:${server.address().port}`, server).finally(() => server.close());
}

function withWorker(folder, slots, work) {
  return withCluster(folder, async (cluster) => {
    await cluster.startWorker("ada", "--slots", String(slots));
    const { jobs } = cluster.client;
    const run = async (options) => {
      const { id } = await jobs.submit(await commandJob({ command: ["true"], sandbox: true, ...options }));
      assert.deepEqual((await jobs.wait(id)).failures, []);
    };
    return withServer((url, server) => work({ jobs, run, url, server }));
  });
}

/** Makes an archive of text files, of which a few are large and most are small, as in a Python environment. */
function ensureArchive(root) {
  const path = join(root, "environment.tgz");
  const tree = join(root, "environment");
  if (existsSync(path)) return path;
  const text = Buffer.concat(
    ensureData(root, { kind: "text", bytes: ARCHIVE.bytes }).files.map((file) => readFileSync(file)),
  );
  const endOf = (file) => Math.floor(text.length * (file / ARCHIVE.files) ** 8) + file;
  for (let file = 0; file < ARCHIVE.files; file++) {
    mkdirSync(join(tree, String(file % 500)), { recursive: true });
    writeFileSync(join(tree, String(file % 500), String(file)), text.subarray(endOf(file), endOf(file + 1)));
  }
  execFileSync("sh", ["-c", 'tar c -C "$1" . | gzip -1 > "$2.new"', "sh", tree, path]);
  renameSync(`${path}.new`, path);
  rmSync(tree, { recursive: true });
  return path;
}

/** Each round evicts the oldest entry and fetches another, in the cache's state machine alone, with no I/O. */
function evictionSeconds(CacheState, entries) {
  const cacheState = new CacheState({ budgetBytes: entries, maxTransfers: 1 });
  for (let key = 0; key < entries; key++) cacheState.handle({ kind: "recover", key: `old ${key}`, bytes: 1 });
  const started = performance.now();
  for (let key = 0; key < EVICTIONS; key++) {
    const [evicted] = cacheState.handle({
      kind: "request",
      holder: "task",
      requests: [{ key: `new ${key}`, bytes: 1 }],
    });
    const [, begun] = cacheState.handle({ kind: "delete", entry: evicted.entry });
    cacheState.handle({ kind: "finish", entry: begun.entry, bytes: 1 });
    cacheState.handle({ kind: "release", holder: "task" });
  }
  assert.equal(cacheState.totals.LOCALIZED.entries, entries);
  return (performance.now() - started) / 1000;
}

export const CACHE_WORKLOADS = {
  "cache-hit": {
    run: (folder) =>
      withWorker(folder, 1, async ({ run, url }) => {
        writeFileSync(join(folder, "model"), randomBytes(50e6));
        const array = `1-${HIT_TASKS}`;
        const files = [url + join(folder, "model")];
        // The two kinds of job alternate, since a new cluster gets faster over its first few thousand tasks.
        const hits = [];
        const bare = [];
        await run({ array, files });
        while (hits.length < 5) {
          hits.push(await secondsOf(() => run({ array, files })));
          bare.push(await secondsOf(() => run({ array })));
        }
        return { Howdah: median(hits), "with no files": median(bare) };
      }),
    targets: [
      {
        text: "a hit adds under 2 ms to a task",
        figure: ([hit, none]) => `${((1000 * (hit.seconds - none.seconds)) / HIT_TASKS).toFixed(2)} ms`,
        met: ([hit, none]) => (hit.seconds - none.seconds) / HIT_TASKS < 0.002,
      },
    ],
  },
  "cache-eviction": {
    async run() {
      const { CacheState } = await importSource("src/cache/state.ts");
      evictionSeconds(CacheState, 1000);
      return {
        "100,000 entries": evictionSeconds(CacheState, 100_000),
        "1,000 entries": evictionSeconds(CacheState, 1000),
      };
    },
    targets: [
      {
        text: "the same cost at either size, give or take the processor's own caches (1.5 times)",
        figure: (sizes) =>
          sizes.map(({ seconds }) => `${((1e6 * seconds) / EVICTIONS).toFixed(1)} µs`).join(" and "),
        met: ([large, small]) => large.seconds <= 1.5 * small.seconds,
      },
    ],
  },
  "cache-archive": {
    run: (folder, root) =>
      withWorker(folder, 1, async ({ run, url }) => {
        const source = url + ensureArchive(root);
        const rested = async (action) => {
          execFileSync("sync");
          await sleep(3000);
          return secondsOf(action);
        };
        const command = ["sh", "-c", `test $(find -H env -type f | wc -l) = ${ARCHIVE.files}`];
        return {
          Howdah: await rested(() => run({ command, archives: [`${source}#env`] })),
          "curl | tar xz": await rested(() =>
            measure(["sh", "-c", 'mkdir out; curl -sS --noproxy "*" "$1" | tar xz -C out', "sh", source], folder),
          ),
        };
      }),
    targets: [
      { text: "at most 1.5 times the yardstick", met: ([ours, peer]) => ours.seconds <= 1.5 * peer.seconds },
    ],
  },
  "cache-kill": {
    run: (folder) =>
      withWorker(folder, 1, async ({ jobs, url, server }) => {
        const kills = [];
        const answers = [];
        for (let round = 0; round < 5; round++) {
          const begun = once(server, "endless");
          const { id } = await jobs.submit(await commandJob({ command: ["true"], files: [`${url}/endless`] }));
          const [response] = await begun;
          await sleep(100);
          answers.push(await secondsOf(() => jobs.get(id)));
          kills.push(
            await secondsOf(() =>
              Promise.all([new Promise((resolve) => response.on("close", resolve)), jobs.kill(id)]),
            ),
          );
        }
        return { "Howdah, slowest of 5": Math.max(...kills), "a request's round trip": median(answers) };
      }),
    targets: [{ text: "a kill stops the transfer within 1 s", met: ([ours]) => ours.seconds <= 1 }],
  },
};
