import { afterAll, beforeAll, expect, test } from "vitest";
import { CASES, checkCase } from "./cases.js";
import { startCluster } from "../support/cluster.js";
import { sandbox } from "../support/sandbox.js";

let cluster;
let tearDown;

beforeAll(async () => {
  const box = sandbox({}, "cluster", (action) => (tearDown = action));
  cluster = await startCluster({ box, workers: 2, slots: 1, trackerArgs: ["--tls"] });
});
afterAll(() => tearDown());

test.for(CASES)("$name, on two workers", async (example) => {
  expect(await checkCase(example, cluster.admin.env)).not.toContain("locally");
});
