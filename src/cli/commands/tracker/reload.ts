import { connectFromCli } from "../../connect.ts";
import { defineCommand } from "../../parser/command.ts";

export const reload = defineCommand({
  summary: "Makes the tracker read its settings file now, and prints any error in the file.",

  async run(_values, { terminal }) {
    await connectFromCli(terminal).reloadSettings();
    terminal.print("The settings are in force.\n");
  },
});
