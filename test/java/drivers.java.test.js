import { expect, test } from "vitest";
import { javaHome, jobJar } from "../support/java.js";
import { countersIn, sandbox } from "../support/sandbox.js";

const ON_LOCAL_PATHS = { options: ["--default-fs", "/"] };

test("a jar runs with Hadoop's output, counters and progress lines", async () => {
  const box = sandbox({ in: "b a\nb\n" });
  const home = await javaHome(box, ON_LOCAL_PATHS);
  const { code, stderr } = await home.run("hadoop", "jar", await jobJar("basic"), "CountWords", "in", "out");
  expect(code, stderr).toBe(0);
  expect(box.list("out")).toEqual(["_SUCCESS", "part-r-00000"]);
  expect(box.read("out/part-r-00000")).toBe("a\t1\nb\t2\n");
  expect(stderr).toContain("mapreduce.Job:  map 100% reduce 100%");
  expect(countersIn(stderr)["Map-Reduce Framework"]).toMatchObject({ "Map output records": "3" });
  await expect.poll(box.leftovers).toEqual([]);
});

test("a task's exception reaches the client with its stack trace, and the job leaves no output", async () => {
  const box = sandbox({ in: "boom\n" });
  const home = await javaHome(box, ON_LOCAL_PATHS);
  const jar = await jobJar("basic");
  const { code, stderr } = await home.run(
    "yarn",
    "jar",
    jar,
    "CountWords",
    "-Dmapreduce.map.maxattempts=2",
    "in",
    "out",
  );
  expect(code).toBe(1);
  expect(stderr).toMatch(/Task Id : attempt_\S+_m_000000_0, Status : FAILED/);
  expect(stderr).toContain(
    "Error: java.lang.IllegalStateException: the input says boom\n\tat CountWords$Split.map(",
  );
  expect(box.has("out")).toBe(false);
});

test("a job is refused if it would read the unfinished output of another", async () => {
  const box = sandbox();
  const home = await javaHome(box, ON_LOCAL_PATHS);
  const script = 'test $HOWDAH_TASK_INDEX = 1 && echo half > "$HOWDAH_OUTPUT_DIR/part-1"';
  expect((await box.howdah("exec", "--array", "1-2", "--output", "days/one", "--", "sh", "-c", script)).code).toBe(
    1,
  );
  const jar = await jobJar("basic");
  const recursive = "-Dmapreduce.input.fileinputformat.input.dir.recursive=true";
  for (const words of [["days/one"], ["days/*/part-*"], [recursive, "days"]]) {
    const { code, stderr } = await home.run("hadoop", "jar", jar, "CountWords", words, "out");
    expect([code, stderr]).toEqual([1, expect.stringContaining("[INPUT_UNFINISHED]")]);
  }
  expect(box.has("out")).toBe(false);
});
