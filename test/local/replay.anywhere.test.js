import { once } from "node:events";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { anywhere, job, jobIdIn, suggested } from "../support/anywhere.js";
import { defines, executable, HOWDAH, IN_OUT, sh } from "../support/sandbox.js";

test("a command is replayed with its item, files and environment as they were, and leaves the output alone", async () => {
  const box = anywhere({ list: "good\nbad\n", data: "as it was" });
  const script = 'echo "$0 $MINE $(cat data)"; touch "$HOWDAH_OUTPUT_DIR/$0"; test $0 = good || exit 9';
  const exec = [...HOWDAH, "exec", "--each-line", "list", "--files", "data", "--output", "out", ...sh(script)];
  const { stderr } = await box.spawn(exec, { MINE: "mine" }).done;
  box.write({ data: "changed since" });
  expect(await box.howdah(suggested("replay", stderr))).toMatchObject({ code: 9, stdout: "bad mine as it was\n" });
  expect([box.list("out"), box.leftovers()]).toEqual([["good"], []]);
});

test("a streaming map is replayed on its own split, also under a debugger", async () => {
  const box = anywhere({
    "in/a": "fine\n",
    "in/b": "poison\n",
    "map.sh": executable('#!/bin/sh\nread line; echo "read $line from $map_input_file" >&2; test $line = fine'),
  });
  const oneTry = defines({ "mapreduce.map.maxattempts": 1 });
  const { stderr } = await box.streaming(oneTry, "-files", "map.sh", IN_OUT, "-mapper", "map.sh");
  const replayed = await box.howdah(suggested("replay", stderr));
  expect(replayed).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`read poison from file:${box.path("in/b")}`),
  });

  const look = 'ls; cat "$HOWDAH_INPUT"; echo "$mapreduce_task_ismap" "$(basename "$0")"';
  const debugged = await box.howdah(suggested("replay", stderr), "--debug", sh(look));
  expect(debugged).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^map.sh\n(tmp\n)?poison\ntrue map.sh\n$/),
  });
  expect([box.has("out"), box.leftovers()]).toEqual([false, []]);
});

test("a TypeScript map is replayed with the code that failed, and waits for a debugger if asked", async () => {
  const box = anywhere({ in: "a\n", "job.ts": job(`map(line) { debugger; throw new Error("first version"); }`) });
  const { stderr } = await box.run("--output", "out", "--retries", "0");
  box.write({ "job.ts": job("map() {}") });

  const replay = box.start(suggested("replay", stderr), "--inspect", "0");
  await expect.poll(() => replay.stderr).toMatch(/ws:\/\/127\.0\.0\.1:\S+\n/);
  const socket = new WebSocket(/ws:\S+/.exec(replay.stderr)[0]);
  const messages = [];
  socket.on("message", (text) => messages.push(JSON.parse(text))).on("error", () => {});
  await once(socket, "open");
  const send = (method) => socket.send(JSON.stringify({ id: 1, method }));
  send("Debugger.enable");
  send("Runtime.runIfWaitingForDebugger");
  const pause = () => messages.find(({ method }) => method === "Debugger.paused");
  await expect.poll(() => pause()?.params.callFrames[0].functionName).toBe("map");
  socket.close();
  expect(await replay.done).toMatchObject({ code: 1, stderr: expect.stringContaining("first version") });
  expect(box.has("out")).toBe(false);

  expect((await box.howdah("job", "rerun", jobIdIn(stderr))).code).toBe(0);
  expect(box.has("out/_SUCCESS")).toBe(true);
});
