import { expect, test } from "vitest";
import { quickJavaHome } from "../support/hadoop-reference.js";
import { jobJar } from "../support/java.js";
import { defines, sandbox } from "../support/sandbox.js";

/** Such a task has a heap of 40 MiB, and is killed if it goes over its limit. */
const SMALL_TASKS = {
  "mapreduce.map.memory.mb": 200,
  "mapreduce.reduce.memory.mb": 200,
  "mapreduce.map.maxattempts": 1,
  "mapreduce.reduce.maxattempts": 1,
};

/** Tiny, large and huge records, and then more segments than a reduce has the memory to read at once. */
const MAPS = ["1500000x0", "3000x50000", "40x2000000", ...Array.from({ length: 30 }, () => "2x300000")];

test.each([
  ["without a combiner", {}],
  ["with a combiner", { "mapreduce.job.combine.class": "org.apache.hadoop.mapreduce.Reducer" }],
])("tasks shuffle six times their heap within their limit, %s", async (_name, properties) => {
  const box = sandbox({});
  const home = await quickJavaHome(box);
  const options = defines({ ...SMALL_TASKS, ...properties });
  const { code, stderr } = await home.run("hadoop", "jar", await jobJar("memory"), "FillBuffers", options, MAPS);
  expect(code, stderr).toBe(0);
  expect(box.read("out/part-r-00000")).toBe("1503100 records\t248000000 bytes\n");
});
