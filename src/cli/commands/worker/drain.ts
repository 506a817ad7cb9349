import { setTimeout as sleep } from "node:timers/promises";
import { connectFromCli } from "../../connect.ts";
import { nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

const POLL_INTERVAL_MS = 500;

export const drain = defineCommand({
  summary: "Gives a worker no new work.",
  description: "The worker is `DRAINED`, and safe to stop, once every job that ran on it has ended.",
  operands: { name: nameOperand("worker") },
  options: { wait: { description: "Returns only when the worker is drained." } },

  async run({ name, wait }, { terminal }) {
    const { workers } = connectFromCli(terminal);
    let { state } = await workers.drain(name);
    while (wait && (state === "DRAINING" || state === "DISCONNECTED")) {
      await sleep(POLL_INTERVAL_MS);
      const worker = (await workers.list()).find((each) => each.name === name);
      state = worker?.state ?? "LOST";
    }
    terminal.print(`${name} ${state}\n`);
  },
});
