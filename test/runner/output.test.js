import { mkdirSync, symlinkSync, utimesSync } from "node:fs";
import { gunzipSync, inflateSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { defines, IN_OUT, sandbox } from "../support/sandbox.js";

const INPUT = { "in/data.txt": "b\na\n" };
const EARLIER = { "out/part-00000": "old", "out/part-00007": "old", "out/.part-00000.crc": "", "out/_SUCCESS": "" };

test("the files that tasks write are committed with the parts", async () => {
  const script =
    'cat; cd "$mapreduce_task_output_dir"; mkdir by; echo hi > by/$mapreduce_task_partition; echo same > shared';
  const box = sandbox({ "in/a": "a\n", "in/b": "b\n" });
  await box.job("-mapper", `sh -c '${script}'`);
  expect([box.list("out"), box.list("out/by")]).toEqual([
    ["_SUCCESS", "by", "part-00000", "shared"],
    ["0", "1"],
  ]);
});

test("tasks that write different contents under one name fail the job", async () => {
  const box = sandbox({ "in/a": "a\n", "in/b": "b\n" });
  const { code, stderr } = await box.streaming(IN_OUT, "-mapper", "sh -c 'cat > $mapreduce_task_output_dir/clash'");
  expect([code, box.has("out")]).toEqual([1, false]);
  expect(stderr).toMatch(/Two tasks wrote different contents to clash: attempt_\S+ and attempt_/);
});

test.for(["part-00000", "_SUCCESS"])("a task's file cannot take the place of %s", async (name) => {
  const box = sandbox(INPUT);
  const { code, stderr } = await box.streaming(
    IN_OUT,
    "-mapper",
    `sh -c 'touch $mapreduce_task_output_dir/${name}'`,
  );
  expect([code, box.has("out")]).toEqual([1, false]);
  expect(stderr).toContain(`A task wrote a file named ${name}`);
});

test.for([
  ["GzipCodec", "gz", gunzipSync],
  ["DefaultCodec", "deflate", inflateSync],
])("%s output of many buffers is whole", async ([codec, suffix, decompress]) => {
  const text = Array.from({ length: 300_000 }, (_, i) => `${String(i).padStart(7, "0")}\t${i * i}\n`).join("");
  const box = sandbox({ "in/data": text });
  await box.streaming(
    IN_OUT,
    "-mapper",
    "cat",
    defines({ "mapred.output.compress": true, "mapred.output.compression.codec": codec }),
  );
  expect(decompress(box.read(`out/part-00000.${suffix}`, null)).toString() === text).toBe(true);
});

test("an existing output is refused with Hadoop's exit code, even an empty one", async () => {
  const box = sandbox(INPUT);
  mkdirSync(box.path("out"));
  const { code, stderr } = await box.streaming(IN_OUT, "-mapper", "cat");
  expect([code, box.list("out")]).toEqual([5, []]);
  expect(stderr).toMatch(/The output \S*out already exists[^]*--overwrite/);
});

describe("--overwrite", () => {
  test("replaces an earlier job's output, its tasks' files included, only at commit", async () => {
    const box = sandbox(INPUT);
    await box.job(
      "-mapper",
      "sh -c 'echo old; touch $mapreduce_task_output_dir/side'",
      "-numReduceTasks",
      "1",
      "--overwrite",
    );
    expect(await box.job("-mapper", "cat", "-reducer", `cat - ${box.path("out/part-00000")}`, "--overwrite")).toBe(
      "a\t\nb\t\nold\t\n",
    );
    expect(box.list("out")).toEqual(["_SUCCESS", "part-00000"]);
  });

  test("replaces Hadoop's output too, and leaves it whole if the job fails", async () => {
    const box = sandbox({ ...INPUT, ...EARLIER });
    const before = box.list("out");
    expect((await box.streaming(IN_OUT, "-mapper", "false", "--overwrite")).code).toBe(1);
    expect([box.list("out"), box.read("out/part-00000")]).toEqual([before, "old"]);
    await box.job("-mapper", "cat", "--overwrite");
    expect(box.list("out")).toEqual(["_SUCCESS", "part-00000"]);
  });

  test.for([
    ["a folder of other files", { "out/thesis.tex": "" }, ["-input", "in"], "it holds thesis.tex"],
    ["a file", { out: "" }, ["-input", "in"], "it is not a folder"],
    ["a file that was added after the job", { ...EARLIER, "out/notes": "" }, ["-input", "in"], "it holds notes"],
    ["its own input", EARLIER, ["-input", "out"], "it holds the job's input"],
    ["an input that a glob finds", EARLIER, ["-input", "o*/part-*7"], "it holds the job's input"],
    ["an input behind a link", EARLIER, ["-input", "links"], "it holds the job's input"],
    ["a shipped file", EARLIER, ["-input", "in", "-files", "out/part-00007"], "it holds the job's input"],
  ])("never replaces %s", async ([, files, args, reason]) => {
    const box = sandbox({ ...INPUT, ...files, "links/.keep": "" });
    symlinkSync("../out/part-00000", box.path("links/a"));
    if ("out/notes" in files) utimesSync(box.path("out/notes"), 1, 1);
    const { code, stderr } = await box.streaming(args, "-output", "out", "-mapper", "cat", "--overwrite");
    expect([code, stderr]).toEqual([1, expect.stringContaining(reason)]);
    for (const [path, text] of Object.entries(files)) expect(box.read(path)).toBe(text);
    expect(box.has("out/_temporary")).toBe(false);
  });
});
