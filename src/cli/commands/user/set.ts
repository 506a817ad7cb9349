import { connectFromCli } from "../../connect.ts";
import { nameOperand } from "../../options/common-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { badOptionError } from "../../../model/errors.ts";
import { toUserSettings, USER_OPTIONS } from "./shared.ts";

export const set = defineCommand({
  summary: "Changes a user.",
  description: "The groups that are given replace the user's earlier groups.",
  operands: { name: nameOperand("user") },
  options: {
    osUser: { ...USER_OPTIONS.osUser, negation: "Takes the user's OS account away." },
    group: { ...USER_OPTIONS.group, negation: "Takes the user out of all groups." },
    admin: { ...USER_OPTIONS.admin, negation: "Makes the user an ordinary user." },
  },

  async run({ name, ...changes }, { terminal }) {
    if (Object.keys(changes).length === 0)
      throw badOptionError("There is nothing to change.", "Run `howdah user set --help` for the options.");
    await connectFromCli(terminal).users.set(name, toUserSettings(changes));
  },
});
