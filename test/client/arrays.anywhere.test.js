import { expect, test } from "vitest";
import { anywhere, jobIdIn, suggested } from "../support/anywhere.js";
import { sh } from "../support/sandbox.js";

test("each line is one argument, which no shell sees", async () => {
  const items = ["two  words", "$(touch pwned); `x` *", "-n", "$& {} 'é\""];
  const box = anywhere({ list: `\ufeff${items.join("\r\n\r\n")}` });
  const each = async (...command) => (await box.howdah("exec", "--each-line", "list", "--", command)).stdout;
  expect(await each("printf", "[%s]")).toBe(items.map((item) => `[${item}]`).join(""));
  expect(await each("printf", "%s\\n", "<{}>")).toBe(items.map((item) => `<${item}>\n`).join(""));
  expect(box.list()).toEqual(["list"]);
});

test("each file of a glob is a task, in order of name, and none looks like an option", async () => {
  const box = anywhere({ "b c.txt": "2", "-a.txt": "1", "d.log": "no" });
  expect((await box.howdah("exec", "--each-file", "*.txt", "--", "cat")).stdout).toBe("12");
});

test("only the winning attempt's stdout and files count, and each index has its own retries", async () => {
  const box = anywhere();
  const script = `i=$HOWDAH_TASK_INDEX; echo >> "${box.dir}/tries-$i"; try=$(grep -c '' "${box.dir}/tries-$i")
    echo "$i on try $try"; echo $try > "$HOWDAH_OUTPUT_DIR/result-$i-$try"; test $try = $i`;
  const run = await box.howdah(
    "exec",
    "--array",
    "1-3",
    "--retries",
    "2",
    "--sandbox",
    "--output",
    "out",
    sh(script),
  );
  expect(run).toMatchObject({ code: 0, stdout: "1 on try 1\n2 on try 2\n3 on try 3\n" });
  expect(box.list("out")).toEqual(["_SUCCESS", "result-1-1", "result-2-2", "result-3-3"]);
});

test("no more tasks run at a time than --parallel says", async () => {
  const script = "mkdir lock && sleep 0.1 && rmdir lock";
  expect((await anywhere().howdah("exec", "--array", "1-5", "--parallel", "1", sh(script))).code).toBe(0);
});

test("an attempt over its time limit is stopped, however much it says", async () => {
  const script = "while test $HOWDAH_TASK_INDEX = 2; do echo busy >&2; sleep 0.1; done";
  const { code, stderr } = await anywhere().howdah("exec", "--array", "1-3", "--time-limit", "2s", sh(script));
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/limit of 2(\.0+)? ?s.*\[TIME_LIMIT\][^]*1 of 3 tasks failed: 2\./),
  ]);
});

test("a rerun takes only the indexes that failed, and completes the output", async () => {
  const box = anywhere({ list: "a\nb\nc\nd\ne\n", "broken-b": "", "broken-c": "", "broken-e": "" });
  const script = 'echo $0 >> ran; test ! -e broken-$0 && echo $0 > "$HOWDAH_OUTPUT_DIR/$0"';
  const first = await box.howdah("exec", "--each-line", "list", "--output", "out", sh(script));
  expect(first.stderr).toContain("3 of 5 tasks failed: 2-3,5.");
  expect(box.list("out")).toEqual(["a", "d"]);

  await box.spawn(["rm", "ran", "broken-b", "broken-e"]).done;
  const second = await box.howdah(suggested("rerun", first.stderr));
  expect([second.code, box.list("out")]).toEqual([1, ["a", "b", "d", "e"]]);
  await box.spawn(["rm", "broken-c"]).done;
  const third = await box.howdah(suggested("rerun", second.stderr));
  expect([third.code, box.list("out")]).toEqual([0, ["_SUCCESS", "a", "b", "c", "d", "e"]]);
  expect(box.read("ran").match(/\w/g).toSorted()).toEqual(["b", "c", "c", "e"]);

  const again = await box.howdah("job", "rerun", jobIdIn(third.stderr));
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining("nothing of it to run again") });
});

const FAILS_IF_BROKEN = sh(
  'i=$HOWDAH_TASK_INDEX; echo $i >> ran; test ! -e broken-$i && cp tag "$HOWDAH_OUTPUT_DIR/$i"',
);

test("an array that partly fails under --overwrite leaves the earlier output until its rerun has done the rest", async () => {
  const box = anywhere({ tag: "old" });
  const array = (indexes) =>
    box.howdah("exec", "--array", indexes, "--output", "out", "--overwrite", FAILS_IF_BROKEN);
  const contents = () => box.list("out").map((name) => name + box.read(`out/${name}`));
  await array("1-3");
  box.write({ tag: "new", "broken-2": "", ran: "" });
  const failed = await array("1-2");
  expect([failed.code, contents()]).toEqual([1, ["1old", "2old", "3old", "_SUCCESS"]]);
  await box.spawn(["rm", "broken-2"]).done;
  const rerun = await box.howdah(suggested("rerun", failed.stderr));
  expect([rerun.code, contents()]).toEqual([0, ["1new", "2new", "_SUCCESS"]]);
  expect(box.read("ran").match(/\d/g).toSorted()).toEqual(["1", "2", "2"]);
});

test("a failed array's output is no input, and its rerun is refused once a file of it is gone", async () => {
  const box = anywhere({ tag: "", "broken-3": "" });
  const failed = await box.howdah("exec", "--array", "1-3", "--output", "out", FAILS_IF_BROKEN);
  const reader = await box.howdah("streaming", "-input", "out", "-output", "next", "-mapper", "cat");
  expect([reader.code, reader.stderr]).toEqual([5, expect.stringContaining("[INPUT_UNFINISHED]")]);
  await box.spawn(["rm", "broken-3", "out/1"]).done;
  const rerun = await box.howdah(suggested("rerun", failed.stderr));
  expect([rerun.code, box.list("out")]).toEqual([1, ["2"]]);
  expect(rerun.stderr).toContain("the earlier job's file 1 has been removed or changed");
});

test("an array that fails without writing a file leaves no folder, and its rerun makes one", async () => {
  const box = anywhere({ tag: "", "broken-1": "", "broken-2": "" });
  const failed = await box.howdah("exec", "--array", "1-2", "--output", "out", FAILS_IF_BROKEN);
  expect([failed.code, box.has("out")]).toEqual([1, false]);
  await box.spawn(["rm", "broken-1", "broken-2"]).done;
  expect((await box.howdah(suggested("rerun", failed.stderr))).code).toBe(0);
  expect(box.list("out")).toEqual(["1", "2", "_SUCCESS"]);
});
