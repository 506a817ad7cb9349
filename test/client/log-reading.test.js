// How a client puts logs together, and what a local job keeps of its stdout.

import { readdirSync, statSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { readJobLogs } from "../../src/client/backend/job-logs.ts";
import { STDOUT_SEGMENT_BYTES } from "../../src/model/attempts/stdout-segments.ts";
import { all, textOf } from "../support/cluster.js";
import { sandbox, sh } from "../support/sandbox.js";

const attemptOf = (index, text, state = "SUCCEEDED") => ({
  id: `attempt_${index}`,
  index,
  state,
  stdoutBytes: text.length,
  stderrBytes: 0,
  text,
});
const pageOf = (ended, running = []) => ({
  events: ended.map((attempt) => ({ status: "SUCCEEDED", attempt })),
  running,
});
const followLogs = (pages, readLogs, options) =>
  readJobLogs({ eventPages: () => pages, readLogs }, { follow: true, ...options });

/** Reads from the attempts' own `text`, at most `maxBytes` of each range. */
function reader(attempts, maxBytes = Infinity) {
  const texts = new Map(attempts.map(({ id, text }) => [id, text]));
  return async (ranges) =>
    ranges.map(({ attempt, offset, length }) => ({
      offset,
      bytes: Buffer.from(texts.get(attempt).slice(offset, offset + Math.min(length, maxBytes))),
    }));
}

test("the stdout of 2,000 tasks takes two requests", async () => {
  const attempts = Array.from({ length: 2000 }, (_, index) => attemptOf(index, `${index}\n`));
  const read = vi.fn(reader(attempts));
  const pages = [pageOf(attempts.slice(1000)), pageOf(attempts.slice(0, 1000))];
  expect(await textOf(followLogs(pages, read))).toBe(attempts.map(({ text }) => text).join(""));
  expect(read).toHaveBeenCalledTimes(2);
});

test("stdout stays in order when answers are short, or leave ranges out", async () => {
  const attempts = ["one ", "a", "three ", "b", "c"].map((text, index) => attemptOf(index, text));
  const read = async (ranges) => reader(attempts, 2)(ranges.slice(0, 2));
  expect(await textOf(followLogs([pageOf(attempts)], read))).toBe("one athree bc");
});

test("a follower goes on without a running task whose worker is silent, and loses none of its stdout", async () => {
  const silent = attemptOf(0, "first", "RUNNING");
  const other = attemptOf(1, "second", "RUNNING");
  const failure = { code: "UNAVAILABLE", message: "It does not answer." };
  const read = vi.fn(reader([silent]));
  read.mockResolvedValueOnce([{ failure }, { offset: 0, bytes: Buffer.from("second") }]);
  const pages = [pageOf([], [silent, other]), pageOf([attemptOf(0, "first")], [other])];
  const chunks = await all(followLogs(pages, read, { interleave: true }));
  expect(chunks.map(({ bytes, gap }) => [String(bytes), gap])).toEqual([
    ["second", null],
    ["first", null],
  ]);
});

test("a local job does not keep stdout that its reader has taken", async () => {
  const box = sandbox({ "scratch/.keep": "" });
  const bytes = 3 * STDOUT_SEGMENT_BYTES;
  const script = `head -c ${bytes} /dev/zero; until test -e go; do sleep 0.02; done; echo end`;
  const run = box.start("exec", "--scratch", "scratch", sh(script));
  await expect.poll(() => run.stdout.length).toBe(bytes);
  const keptBytes = () =>
    readdirSync(box.path("scratch"), { recursive: true })
      .filter((name) => name.includes("stdout/"))
      .reduce(
        (sum, name) => sum + (statSync(box.path(`scratch/${name}`), { throwIfNoEntry: false })?.size ?? 0),
        0,
      );
  await expect.poll(keptBytes).toBe(0);
  box.write({ go: "" });
  const { code, stdout } = await run.done;
  expect([code, stdout.slice(bytes)]).toEqual([0, "end\n"]);
});
