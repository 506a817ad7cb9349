import { connectFromCli } from "../../connect.ts";
import { defineCommand } from "../../parser/command.ts";

export const revoke = defineCommand({
  summary: "Revokes a token at once.",
  operands: {
    id: {
      value: "ID",
      description: "The token's id, as `howdah token list` shows it. A token has the form `hwd_ID_SECRET`.",
      required: true,
    },
  },

  async run({ id }, { terminal }) {
    await connectFromCli(terminal).tokens.revoke(id);
  },
});
