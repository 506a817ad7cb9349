import { connectFromCli } from "../../connect.ts";
import { nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

export const start = defineCommand({
  summary: "Makes a stopped queue accept jobs again.",
  operands: { name: nameOperand("queue") },

  async run({ name }, { terminal }) {
    await connectFromCli(terminal).queues.start(name);
  },
});
