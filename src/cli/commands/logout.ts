import { deleteLogin } from "../../client/login.ts";
import { defineCommand } from "../parser/command.ts";
import { warnIfEnvironmentOverridesLogin } from "./login.ts";

export const logout = defineCommand({
  summary: "Forgets the login, so that jobs run on this machine again.",
  description: "The token stays valid.",

  run(_values, { terminal }) {
    deleteLogin();
    warnIfEnvironmentOverridesLogin(terminal);
  },
});
