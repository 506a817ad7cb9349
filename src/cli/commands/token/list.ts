import { connectFromCli } from "../../connect.ts";
import { JSON_OPTION } from "../../options/common-options.ts";
import { formatIsoAsLocalTime, printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";

export const list = defineCommand({
  summary: "Lists your tokens, or all tokens if you are an administrator.",
  options: { json: JSON_OPTION },

  async run(values, { terminal }) {
    const tokens = await connectFromCli(terminal).tokens.list();
    printTableOrJson(tokens, values, {
      ID: ({ id }) => id,
      FOR: ({ user }) => user ?? "(workers)",
      CREATED: ({ createdAt }) => formatIsoAsLocalTime(createdAt),
      EXPIRES: ({ expiresAt }) => formatIsoAsLocalTime(expiresAt),
    });
  },
});
