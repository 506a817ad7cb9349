import { connectFromCli } from "../../connect.ts";
import { JSON_OPTION } from "../../options/common-options.ts";
import { printTableOrJson } from "../../output/tables.ts";
import { defineCommand } from "../../parser/command.ts";

export const list = defineCommand({
  summary: "Lists the users.",
  options: { json: JSON_OPTION },

  async run(values, { terminal }) {
    const users = await connectFromCli(terminal).users.list();
    printTableOrJson(users, values, {
      NAME: ({ name }) => name,
      ADMIN: ({ isAdministrator }) => (isAdministrator ? "yes" : null),
      "OS USER": ({ osUser }) => osUser,
      GROUPS: ({ groups }) => groups.join(","),
    });
  },
});
