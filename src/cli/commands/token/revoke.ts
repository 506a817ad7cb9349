import { connectFromCli } from "../../connect.ts";
import { defineCommand } from "../../parser/command.ts";

export const revoke = defineCommand({
  summary: "Revokes a token at once.",
  operands: { id: { value: "ID", description: "The token's id, which is the part after `hwd_`.", required: true } },

  async run({ id }, { terminal }) {
    await connectFromCli(terminal).tokens.revoke(id);
  },
});
