import { expect, test } from "vitest";
import { anywhere, job } from "../support/anywhere.js";

// Libraries that were written for a process manager send such messages whenever there is a channel.
test("what a job's code sends to its parent process is not mistaken for its runner's events", async () => {
  const messages = [
    null,
    "ready",
    { type: "axm:monitor" },
    { kind: "progress" },
    { kind: "ended" },
    { kind: "startProgram" },
    { kind: "ended", outcome: { kind: "succeeded", result: {} } },
  ];
  const box = anywhere({
    in: "a\n",
    "job.ts": job(`map(line, emit) {
      for (const message of ${JSON.stringify(messages)}) process.send?.(message);
      emit(line, 1);
    }`),
  });
  expect(await box.result()).toBe("a\t1\n");
});
