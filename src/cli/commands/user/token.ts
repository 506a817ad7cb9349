import { connectFromCli } from "../../connect.ts";
import { EXPIRES_OPTION, nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";

export const token = defineCommand({
  summary: "Prints a new token for a user.",
  operands: { name: nameOperand("user") },
  options: { expires: EXPIRES_OPTION, revokeOthers: { description: "Revokes the user's earlier tokens." } },

  async run({ name, expires, revokeOthers }, { terminal }) {
    const cluster = connectFromCli(terminal);
    const tokensBefore = revokeOthers ? await cluster.tokens.list() : [];
    const issued = await cluster.tokens.issue(name, { lifeMs: expires });
    process.stdout.write(`${issued.token}\n`);

    const toRevoke = tokensBefore.filter(({ user }) => user === name);
    if (toRevoke.length === 0) return;
    // Users who replace their own tokens revoke the token in use, so the new token does the revoking.
    const caller = await cluster.users.me();
    const revoker =
      caller.name === name ? connectFromCli(terminal, { url: cluster.url, token: issued.token }) : cluster;
    for (const { id } of toRevoke) await revoker.tokens.revoke(id);
  },
});
