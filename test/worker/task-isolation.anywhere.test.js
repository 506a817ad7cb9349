import { spawn } from "node:child_process";
import { describe, expect, onTestFinished, test } from "vitest";
import { anywhere, IS_CLUSTER, job } from "../support/anywhere.js";
import { stillAlive } from "../support/processes.js";
import { defines, executable, IN_OUT, sh } from "../support/sandbox.js";

const linesIn = (text) => text.trim().split("\n");
const LINE_PER_MAP = ["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat", "-numReduceTasks", "0"];
const ONE_MAP_AT_A_TIME = defines({ "mapreduce.job.running.map.limit": 1, "mapreduce.map.speculative": false });

/** Ways to leave a process behind. The last sheds its session, its parent and its environment. */
const ESCAPES = ["timeout 60", "nohup", "setsid", "setsid -f", "env -i timeout 60", "env -i setsid -f"];

/** A script that prints the pids of what earlier tasks left and is still alive, and then leaves one in each way. */
const leaver = (box, escapes) => `#!/bin/sh
for pid in $(cat ${box.dir}/pids); do ps -o pid=,stat= -p "$pid" | grep -v Z; done
${escapes.map((words) => `(${words} sh -c 'echo $$ >> ${box.dir}/pids; exec sleep 60' >/dev/null 2>&1 </dev/null &)`).join("\n")}
echo >> ${box.dir}/tasks
until [ "$(wc -l < ${box.dir}/pids)" -eq $(($(wc -l < ${box.dir}/tasks) * ${escapes.length})) ]; do sleep 0.01; done
`;
const leftBy = (box) => linesIn(box.read("pids")).map(Number);

describe.runIf(process.platform === "linux")("a task's processes end with it", () => {
  test("in a command", async () => {
    const box = anywhere({ pids: "" });
    box.write({ leave: executable(leaver(box, ESCAPES)) });
    const { code, stdout } = await box.howdah("exec", "--array", "1-2", "--parallel", "1", "--", "./leave");
    expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
    expect(leftBy(box)).toHaveLength(2 * ESCAPES.length);
    expect(stillAlive(leftBy(box))).toEqual([]);
  });

  test("in a command that fails, or that is stopped at its time limit", async () => {
    const box = anywhere({ pids: "" });
    box.write({ leave: executable(leaver(box, ESCAPES)) });
    const script = './leave; [ "$HOWDAH_TASK_INDEX" = 2 ] && sleep 60; exit 3';
    const options = ["--array", "1-3", "--parallel", "1", "--time-limit", "2s", "--grace", "0s"];
    const { stdout, stderr } = await box.howdah("exec", options, sh(script));
    expect([stdout, stderr]).toEqual(["", expect.stringContaining("TIME_LIMIT")]);
    expect(stillAlive(leftBy(box))).toEqual([]);
  });

  test("in a mapper", async () => {
    const box = anywhere({ in: "a\nb\n", pids: "" });
    box.write({ leave: executable(leaver(box, ESCAPES.slice(0, -1))) });
    await box.job(ONE_MAP_AT_A_TIME, LINE_PER_MAP, "-mapper", box.path("leave"));
    expect(box.parts()).toEqual(["", ""]);
    expect(stillAlive(leftBy(box))).toEqual([]);
  });

  test("in a mapper whose daemon has nothing left that names its task, while the job goes on", async () => {
    const box = anywhere({ in: "a\n", pids: "" });
    box.write({ leave: executable(leaver(box, ESCAPES.slice(-1))) });
    const reducer = `sh -c 'while ps -o stat= -p $(cat ${box.dir}/pids) | grep -qv Z; do sleep 0.05; done'`;
    const patience = defines({ "mapreduce.task.timeout": 20_000, "mapreduce.reduce.maxattempts": 1 });
    await box.job(patience, "-mapper", box.path("leave"), "-reducer", reducer);
    expect(stillAlive(leftBy(box))).toEqual([]);
  });

  test("in a TypeScript job", async () => {
    const box = anywhere({ in: "a\n", pids: "" });
    const call = `execFileSync(${JSON.stringify(box.path("leave"))}, { encoding: "utf8" })`;
    box.write({
      leave: executable(leaver(box, ESCAPES)),
      "job.ts": job(
        `map(line, emit) { emit(line, ${call}); }, reduce(key, values, emit) { emit(key, "alive:" + ${call}); }`,
        'import { execFileSync } from "node:child_process";',
      ),
    });
    expect(await box.result()).toBe("a\talive:\n");
    expect(stillAlive(leftBy(box))).toEqual([]);
  });

  test("and those of a task beside it, or of nobody's task, do not", async () => {
    const box = anywhere();
    // The first task's daemon starts while the second runs, and must outlive it and the third.
    const script = `case $HOWDAH_TASK_INDEX in
      1) until [ -e second ]; do sleep 0.01; done
         env -i setsid -f sh -c 'echo $$ > daemon; exec sleep 60' >/dev/null 2>&1
         until [ -e third ]; do sleep 0.01; done; ps -o stat= -p "$(cat daemon)" | grep -cv Z;;
      2) touch second; until [ -s daemon ] && [ -e bystander ]; do sleep 0.01; done;;
      3) touch third;; esac`;
    const run = box.start(
      "exec",
      "--array",
      "1-3",
      "--parallel",
      "2",
      IS_CLUSTER ? [] : ["--slots", "2"],
      sh(script),
    );
    await expect.poll(() => box.has("second")).toBe(true);
    const bystander = spawn("sleep", ["60"], { detached: true, stdio: "ignore" });
    onTestFinished(() => bystander.kill());
    box.write({ bystander: "" });
    expect(await run.done).toMatchObject({ code: 0, stdout: "1\n" });
    expect(stillAlive([bystander.pid])).toHaveLength(1);
  });
});

describe("no task gets another's", () => {
  // The birth time tells a new folder from a renamed one, which the inode's number may not.
  const REPORT = `date +%s.%N; sleep 0.02; for place in . "$TMPDIR" "$OUTPUT"; do stat -c '%.9W' "$place"; done
    echo "$TMPDIR" $(readlink /proc/$$/fd/1 /proc/$$/fd/2); ls -A "$TMPDIR" | wc -l; touch "$TMPDIR/left"`;

  function expectApart(text, tasks) {
    const lines = linesIn(text).map((line) => line.trim());
    const reports = Array.from({ length: tasks }, (_, index) => lines.slice(6 * index, 6 * index + 6));
    for (const [index, [, ...births]] of reports.entries()) {
      const earlierStart = Number(reports[index - 1]?.[0] ?? 0);
      for (const birth of births.slice(0, 3)) expect(Number(birth)).toBeGreaterThan(earlierStart);
    }
    expect(new Set(reports.flatMap((report) => report[4].split(" "))).size).toBe(3 * tasks);
    expect(reports.map((report) => report[5])).toEqual(Array(tasks).fill("0"));
  }

  test.runIf(process.platform === "linux")("folders or pipes, in a command", async () => {
    const box = anywhere();
    const script = `OUTPUT=$HOWDAH_OUTPUT_DIR; ${REPORT}`;
    const options = ["--array", "1-4", "--parallel", "1", "--sandbox", "--output", "out", "--scratch", box.temp];
    delete box.env.TMPDIR;
    const { stdout } = await box.howdah("exec", IS_CLUSTER ? options.slice(0, -2) : options, sh(script));
    expectApart(stdout, 4);
  });

  test.runIf(process.platform === "linux")("folders or pipes, in a mapper", async () => {
    const box = anywhere({ in: "a\nb\nc\n", report: executable(`#!/bin/sh\nOUTPUT=.; ${REPORT}`) });
    const { code, stderr } = await box.streaming(
      ONE_MAP_AT_A_TIME,
      IN_OUT,
      LINE_PER_MAP,
      "-mapper",
      box.path("report"),
    );
    expect(code, stderr).toBe(0);
    expectApart(box.parts().toSorted().join(""), 3);
  });

  const whereItRuns = (leave) =>
    job(
      `map(line, emit) { ${leave}; emit(line, { pid: process.pid, tmp: tmpdir() }); },
       reduce(key, [map], emit) {
         writeFileSync(join(moduleFolder, "file"), "");
         emit({ isSameRunner: map.pid === process.pid, isSameFolder: map.tmp === tmpdir(), left: readdirSync(tmpdir()) });
       }`,
      `import { spawn } from "node:child_process"; import { mkdtempSync, readdirSync, writeFileSync } from "node:fs";
       import { tmpdir } from "node:os"; import { join } from "node:path";
       const moduleFolder = mkdtempSync(join(tmpdir(), "module-"));`,
    );

  test.skipIf(IS_CLUSTER).for([
    ["nothing", "", true],
    ["a temporary file", 'writeFileSync(join(tmpdir(), "left"), "")', false],
    ["a timer", "setInterval(Date.now, 1000)", false],
    [
      "a process",
      'spawn("sleep", ["60"], { stdio: "ignore" }).on("exit", JSON.parse.bind(null, "")).unref()',
      false,
    ],
  ])("TMPDIR, after a TypeScript task that leaves %s", async ([, leave, isSameRunner]) => {
    const box = anywhere({ in: "a\n", "job.ts": whereItRuns(leave) });
    expect(JSON.parse(await box.result("--slots", "1"))).toEqual({ isSameRunner, isSameFolder: false, left: [] });
  });
});
