// The translation of a job that Hadoop's Java client has staged. No JVM is needed for it.

import { expect, onTestFinished, test, vi } from "vitest";
import { translateJavaJob } from "../../src/hadoop/java/spec/java-spec.ts";
import { sandbox } from "../support/sandbox.js";

const MiB = 2 ** 20;
const STAGED = { "staged/job.xml": "<configuration/>", "staged/job.split": "", "staged/job.splitmetainfo": "" };

/** `propertiesIn` is given the sandbox, for paths. */
async function translate(propertiesIn, files = {}) {
  const box = sandbox({ ...STAGED, ...files });
  for (const name of ["HADOOP_HOME", "HADOOP_CONF_DIR"]) vi.stubEnv(name, undefined);
  onTestFinished(() => vi.unstubAllEnvs());
  const properties = propertiesIn(box);
  const submission = {
    id: "job_1_0001",
    folder: box.path("staged"),
    hasNestedClassPath: false,
    properties,
    rawProperties: properties,
    chosenProperties: properties,
    credentials: Buffer.alloc(2),
  };
  const warnings = [];
  const spec = await translateJavaJob(box.path("home"), submission, (text) => warnings.push(text), []);
  return { box, spec, warnings };
}

test.each([
  [{}, 1024, "-Xmx819m"],
  [{ "mapreduce.map.memory.mb": "-1" }, 1024, "-Xmx819m"],
  [{ "mapreduce.map.memory.mb": "4096" }, 4096, "-Xmx3276m"],
  [{ "mapreduce.map.memory.mb": "4096", "mapreduce.job.heap.memory-mb.ratio": "0.5" }, 4096, "-Xmx2048m"],
  [{ "mapreduce.map.memory.mb": "256" }, 256, "-Xmx96m"],
  [{ "mapreduce.map.java.opts": "-Xmx2g" }, 2560, "-Xmx2g"],
  [{ "mapred.child.java.opts": "-Xmx200m" }, 1024, "-Xmx200m"],
  [{ "mapred.child.java.opts": "-Xmx200m", "mapreduce.map.java.opts": "-ea" }, 1024, "-Xmx819m"],
  [{ "mapreduce.map.java.opts": "-Xmx1g", "mapreduce.map.memory.mb": "3000" }, 3000, "-Xmx1g"],
  [{ "mapreduce.reduce.memory.mb": "4096" }, 1024, "-Xmx819m"],
])("with %j a map has %i MiB and %s", async (properties, memoryMiB, heapOption) => {
  const { spec } = await translate(() => properties);
  expect(spec.resources.map.memory).toBe(memoryMiB * MiB);
  expect(spec.jvms.map.options.filter((option) => option.startsWith("-Xmx"))).toEqual([heapOption]);
});

test("a job's tasks, retries, time-out, environment and log level come from its properties", async () => {
  const { spec, warnings } = await translate(() => ({
    "mapreduce.job.name": "nightly",
    "mapreduce.job.maps": "7",
    "mapreduce.job.reduces": "0",
    "mapreduce.task.timeout": "0",
    "mapreduce.reduce.env": "A=1,B=2",
    "mapreduce.reduce.log.level": "DEBUG",
    "mapreduce.job.user.classpath.first": "true",
    "howdah.jvm.reuse": "false",
  }));
  expect(spec).toMatchObject({ name: "nightly", maps: 7, reduces: 0, silenceTimeoutMs: null, output: null });
  expect(spec).toMatchObject({ isUserClassPathFirst: true, reusesJvms: false });
  expect(spec.jvms.reduce.environment).toEqual({ A: "1", B: "2" });
  expect(spec.jvms.reduce.options).toContain("-Dhadoop.root.logger=DEBUG,console");
  expect(warnings).toEqual([]);
});

test("an output folder that exists already is not the job's own", async () => {
  const outputAt = (name) => (box) => ({ "mapreduce.output.fileoutputformat.outputdir": `file:${box.path(name)}` });
  const { box, spec } = await translate(outputAt("out"));
  expect(spec).toMatchObject({ output: { path: box.path("out") }, isOutputNew: true });
  expect((await translate(outputAt("old"), { "old/_partition.lst": "" })).spec.isOutputNew).toBe(false);
});

test("cached files get their names and their place on the class path, and the first of a name wins", async () => {
  const { box, spec, warnings } = await translate(
    ({ dir }) => ({
      "mapreduce.job.cache.files": `file:${dir}/a%20b.txt#short,file:${dir}/lib.jar,file:${dir}/other/lib.jar`,
      "mapreduce.job.cache.archives": `file:${dir}/data.tgz#data`,
      "mapreduce.job.classpath.files": `${dir}/lib.jar`,
    }),
    { "a b.txt": "", "lib.jar": "", "other/lib.jar": "", "data.tgz": "" },
  );
  const sourceOf = (name) => spec.files.filter((file) => file.name === name).map(({ source }) => source);
  expect(["short", "lib.jar", "data"].map(sourceOf)).toEqual(
    ["a b.txt", "lib.jar", "data.tgz"].map((name) => [box.path(name)]),
  );
  expect(spec.classPath).toEqual(["lib.jar"]);
  expect(spec.distributedCache.archives).toEqual(["data"]);
  expect(warnings).toEqual([expect.stringContaining("other/lib.jar is not shipped")]);
});

test("a job that asks to skip bad records is told that none will be skipped", async () => {
  const { warnings } = await translate(() => ({
    "mapreduce.map.skip.maxrecords": "1",
    "mapreduce.reduce.skip.maxgroups": "0",
  }));
  expect(warnings).toEqual([expect.stringMatching(/^mapreduce\.map\.skip\.maxrecords has no effect/)]);
});
