// Seeded sequences of jobs, faults and a user's edits on one output in S3. SEEDS=1,2,3 tries other sequences.

import { beforeAll, expect, test, vi } from "vitest";
import { startCluster } from "../support/cluster.js";
import { startMinio } from "../support/minio.js";
import { explore, seeds } from "../support/output-model/explore.js";
import { s3Store } from "../support/output-model/stores.js";
import { sandbox } from "../support/sandbox.js";
import { untilFileEnds } from "../support/servers.js";

vi.setConfig({ testTimeout: 300_000 }); // Each test runs dozens of jobs.

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => {
  minio = await startMinio(atEnd);
});

test.for(seeds(6, 7))("local jobs keep an output whole and the user's objects, with seed %i", async (seed) => {
  const box = sandbox();
  const steps = await explore({ box, store: await s3Store(box, minio), seed, steps: 25 });
  expect(steps).toContainEqual(expect.stringContaining("-> succeeded"));
});

test.for(seeds(8))("a cluster's jobs keep an output whole and the user's objects, with seed %i", async (seed) => {
  const box = sandbox();
  const store = await s3Store(box, minio);
  const cluster = await startCluster({ box, workers: 2, slots: 4 });
  const steps = await explore({ box, store, cluster, seed, steps: 20 });
  expect(steps).toContainEqual(expect.stringContaining("-> succeeded"));
});
