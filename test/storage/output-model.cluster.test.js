// Seeded sequences of jobs, faults and a user's edits on one output folder. SEEDS=1,2,3 tries other sequences.

import { expect, test, vi } from "vitest";
import { startCluster } from "../support/cluster.js";
import { explore, seeds } from "../support/output-model/explore.js";
import { howdahWithout } from "../support/output-model/faults.js";
import { fileStore } from "../support/output-model/stores.js";
import { sandbox } from "../support/sandbox.js";

vi.setConfig({ testTimeout: 300_000 }); // Each test runs dozens of jobs.

test.for(seeds(1, 2, 3))("local jobs keep an output whole and the user's files, with seed %i", async (seed) => {
  const box = sandbox();
  const steps = await explore({ box, store: fileStore(box), seed, steps: 30 });
  expect(steps).toContainEqual(expect.stringContaining("-> succeeded"));
});

test.for(seeds(4, 5))("a cluster's jobs keep an output whole and the user's files, with seed %i", async (seed) => {
  const cluster = await startCluster({ workers: 2, slots: 4 });
  const steps = await explore({ box: cluster.box, store: fileStore(cluster.box), cluster, seed, steps: 25 });
  expect(steps).toContainEqual(expect.stringContaining("-> succeeded"));
});

test.for([
  ["a failed array replaces a complete output", "mayBeComplete", 3, /A complete output was damaged/],
  ["--overwrite deletes a user's file", "checkIsJobOutput", 4, /The user's file .* was deleted/],
])("the model finds the planted fault by which %s", async ([, name, seed, violation]) => {
  const box = sandbox();
  const exploring = explore({ box, store: fileStore(box), howdah: howdahWithout(name, box), seed, steps: 30 });
  await expect(exploring).rejects.toThrow(violation);
});
