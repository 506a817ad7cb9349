import { rmSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { jobIdIn } from "../support/anywhere.js";
import { startCluster } from "../support/cluster.js";
import { startMinio } from "../support/minio.js";
import { remotePlace } from "../support/remote.js";
import { HOWDAH, sandbox } from "../support/sandbox.js";
import { untilFileEnds } from "../support/servers.js";

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => void (minio = await startMinio(atEnd)));

const PIPELINE = `import { definePipeline, parameter } from "howdah";
const tag = parameter("tag", "");
export default definePipeline((steps) => {
  const first = steps.streaming("first", ["-mapper", "sed 's/^/" + tag.value + "/'"]);
  const gate = steps.command("gate", ["test", "!", "-e", "broken"], { after: [first] });
  return steps.streaming("last", ["-mapper", "cat"], { input: first, after: [gate] });
});`;

test.for([
  ["s3", "on a cluster"],
  ["hdfs", "locally"],
])("on %s and %s, a pipeline keeps its runs apart, its input safe and its key true", async ([kind, where]) => {
  const box = sandbox({ "job.ts": PIPELINE, broken: "" });
  const place = await remotePlace(kind, minio, box, { "in/a": "!\n" });
  const cluster = where === "locally" ? null : await startCluster({ box });
  const howdah = (...args) => box.spawn([...HOWDAH, ...args], { ...cluster?.admin.env, ...place.env }).done;
  const run = (input, ...more) =>
    howdah(
      "run",
      "job.ts",
      "--input",
      `${place.root}/${input}`,
      "--output",
      `${place.root}/out`,
      "--overwrite",
      ...more,
    );
  const result = async () => String(await place.read("out/part-00000"));
  const failure = (code) => ({ code: 1, stderr: expect.stringContaining(`[${code}]`) });

  const failed = { one: await run("in", "--param", "tag=one"), two: await run("in", "--param", "tag=two") };
  rmSync(box.path("broken"));
  for (const [tag, { stderr }] of Object.entries(failed)) {
    const rerun = await howdah("job", "rerun", jobIdIn(stderr));
    expect(rerun.code, rerun.stderr).toBe(0);
    expect(await result()).toBe(`${tag}!\t\n`);
  }
  expect(await place.keys("out.steps")).toEqual([]);

  expect(await run("o?t/part-*")).toMatchObject(failure("OUTPUT_PROTECTED"));
  expect(await result()).toBe("two!\t\n");

  expect([(await run("in", "--key", "k")).code, (await run("in", "--key", "k")).code]).toEqual([0, 0]);
  expect((await howdah("hadoop", "fs", "-rm", "-r", `${place.root}/out`)).code).toBe(0);
  expect(await run("in", "--key", "k")).toMatchObject(failure("OUTPUT_DAMAGED"));
});
