import type { Command } from "../parser/command.ts";

/** The file shell has Hadoop's syntax, and prints its own help from the table in src/hadoop/fs-shell. */
export const fs: Command = {
  help: {
    summary: "Runs Hadoop's file shell, for local files, S3 and HDFS.",
    description: "`howdah fs -help` lists its commands, such as `-ls`, `-put` and `-cat`.",
    details:
      "See [The file shell](../guides/hadoop-commands.md#the-file-shell) and [Hadoop compatibility](hadoop-compatibility.md).",
    usage: "[GENERIC OPTIONS] -COMMAND [ARGUMENTS]",
    rows: [],
  },

  async run({ name, words }) {
    const { runFileShell } = await import("../../hadoop/commands/program.ts");
    return runFileShell(name, words);
  },
};
