import { connectFromCli } from "../../connect.ts";
import { EXPIRES_OPTION, nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { toUserSettings, USER_OPTIONS } from "./shared.ts";

export const add = defineCommand({
  summary: "Adds a user, and prints their token.",
  operands: { name: nameOperand("user") },
  options: { ...USER_OPTIONS, expires: EXPIRES_OPTION },

  async run(values, { terminal }) {
    const settings = { ...toUserSettings(values), lifeMs: values.expires };
    const { token } = await connectFromCli(terminal).users.add(values.name, settings);
    process.stdout.write(`${token}\n`);
  },
});
