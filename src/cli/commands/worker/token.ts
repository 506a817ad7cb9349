import { connectFromCli } from "../../connect.ts";
import { EXPIRES_OPTION } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

export const token = defineCommand({
  summary: "Prints a new token for workers.",
  options: { expires: EXPIRES_OPTION },

  async run({ expires }, { terminal }) {
    const issued = await connectFromCli(terminal).tokens.issue(null, { lifeMs: expires });
    process.stdout.write(`${issued.token}\n`);
  },
});
