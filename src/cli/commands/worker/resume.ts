import { connectFromCli } from "../../connect.ts";
import { nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

export const resume = defineCommand({
  summary: "Gives a drained worker work again.",
  operands: { name: nameOperand("worker") },

  async run({ name }, { terminal }) {
    const { state } = await connectFromCli(terminal).workers.resume(name);
    terminal.print(`${name} ${state}\n`);
  },
});
