import { connectFromCli } from "../../connect.ts";
import { nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

export const remove = defineCommand({
  summary: "Removes a user, revokes their tokens and kills their jobs.",
  operands: { name: nameOperand("user") },

  async run({ name }, { terminal }) {
    await connectFromCli(terminal).users.remove(name);
  },
});
