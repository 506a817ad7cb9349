// Partitions and orders that Hadoop's own classes gave, for keys with broken UTF-8, signs, zeros and fractions.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Wasm } from "../../src/records/wasm.ts";
import { parseKeyOptions } from "../../src/hadoop/streaming/key-options.ts";
import { MiB } from "../../src/model/limits.ts";
import { ShuffleRig } from "../support/engine.js";
import { sandbox } from "../support/sandbox.js";

const wasm = new Wasm(MiB);
const recorded = readFileSync(new URL("../fixtures/hadoop-keys.tsv", import.meta.url), "utf8")
  .trimEnd()
  .split("\n")
  .map((line) => line.split("\t"));
const rangesIn = (options) => ({
  separator: "\t",
  ranges: parseKeyOptions(options, "options", expect.unreachable),
});

/** The indexes of the keys in each partition, in sorted order. */
async function shuffled(hexKeys, settings) {
  const rig = new ShuffleRig(wasm, sandbox().dir, { sortBufferBytes: MiB, mergeFactor: 2, ...settings });
  const run = await rig.map(
    hexKeys.split(",").map((hex, index) => [Buffer.from(hex, "hex").toString("latin1"), String(index)]),
  );
  const partitions = [];
  while (partitions.length < settings.reduces) {
    partitions.push((await rig.reduce([run], partitions.length)).records.map(([, index]) => index));
  }
  return partitions;
}

test.for(recorded.filter(([kind]) => kind === "partition"))("%s with %j", async ([, options, keys, expected]) => {
  const partitioning = options ? { kind: "ranges", ...rangesIn(options) } : { kind: "javaString" };
  const partitions = await shuffled(keys, { reduces: 97, partitioning });
  const found = keys
    .split(",")
    .map((_, index) => partitions.findIndex((indexes) => indexes.includes(String(index))));
  expect(found.join(",")).toBe(expected);
});

test.for(recorded.filter(([kind]) => kind === "sort"))("%s with %j", async ([, options, keys, expected]) => {
  const [order] = await shuffled(keys, { reduces: 1, ordering: rangesIn(options) });
  expect(order.join(",")).toBe(expected);
});
