// The entry point of the bundle that has the main help and the commands that main.ts does not run itself.

import { HADOOP_COMMANDS } from "../model/hadoop-home.ts";
import { formatHelp, type CommandHelp, type HelpRow } from "../terminal/help.ts";
import { exitOnBrokenPipe } from "../terminal/stdout.ts";
import type { Terminal } from "../terminal/terminal.ts";
import { findClosestMatch } from "../util/text.ts";
import { COMMANDS_BY_SECTION } from "./commands/all-commands.ts";
import { runAndSetExitCode } from "./exit-code.ts";
import { printHelp, unknownCommandError } from "./parser/command.ts";

const COMMANDS = new Map(Object.values(COMMANDS_BY_SECTION).flatMap((section) => Object.entries(section)));

/** Returns the exit code. Errors are reported here, because this bundle has its own copy of `HowdahError`. */
export function runProgram(argv: string[]): Promise<number> {
  exitOnBrokenPipe();
  return runAndSetExitCode((terminal) => dispatch(argv, terminal));
}

async function dispatch([name, ...words]: string[], terminal: Terminal): Promise<number> {
  if (name === undefined) {
    terminal.print(formatHelp("howdah", await describeProgram()));
    return 1;
  }
  if (/^(help|--?help|-h)$/.test(name)) return printHelp("howdah", await describeProgram());
  const loadCommand = COMMANDS.get(name);
  if (!loadCommand) throw unknownCommandError("howdah", name, suggestCommand(name));
  const command = await loadCommand();
  return command.run({ name: `howdah ${name}`, words, terminal });
}

function suggestCommand(word: string): string | undefined {
  // `howdah jar …` and `howdah -input …` are the remains of a Hadoop Streaming command line.
  if (word === "jar" || word.startsWith("-")) return "streaming";
  return findClosestMatch(word, [...COMMANDS.keys(), ...HADOOP_COMMANDS]);
}

async function describeProgram(): Promise<CommandHelp> {
  const rows: HelpRow[] = [];
  for (const [section, commands] of Object.entries(COMMANDS_BY_SECTION)) {
    for (const [name, loadCommand] of Object.entries(commands)) {
      const { help } = await loadCommand();
      rows.push({ label: `howdah ${name}`, description: help.summary, section });
    }
  }
  rows.push(
    { label: "howdah help COMMAND", description: "Prints a command's options.", section: "Get help" },
    { label: "howdah --version", description: "Prints Howdah's version.", section: "Get help" },
  );
  return { summary: "Howdah runs MapReduce and batch jobs.", usage: "COMMAND [OPTIONS]", rows };
}
