import { connectFromCli } from "../../connect.ts";
import { nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

export const stop = defineCommand({
  summary: "Makes a queue refuse new jobs.",
  description: "The jobs that are already in the queue run on.",
  operands: { name: nameOperand("queue") },

  async run({ name }, { terminal }) {
    await connectFromCli(terminal).queues.stop(name);
  },
});
