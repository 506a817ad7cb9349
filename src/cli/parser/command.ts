// Commands and groups of commands. A definition gives a command both its parser and its help.

import { badOptionError } from "../../model/errors.ts";
import { formatHelp, type CommandHelp, type HelpRow } from "../../terminal/help.ts";
import type { Terminal } from "../../terminal/terminal.ts";
import { findClosestMatch } from "../../util/text.ts";
import {
  describeOption,
  operandLabel,
  optionLabel,
  type OperandTable,
  type OptionTable,
  type Values,
} from "./options.ts";
import { parseCommandLine, type Syntax } from "./parse.ts";

export interface Invocation {
  /** The command's whole name, such as `howdah job list`. */
  name: string;
  /** The words that follow the name. */
  words: string[];
  terminal: Terminal;
}

export interface Command {
  help: CommandHelp;
  /** Only a group, such as `howdah job`, has these. */
  subcommands?: Record<string, Command>;
  /** Resolves to the exit code. */
  run(invocation: Invocation): Promise<number>;
}

interface CommandDefinition<Options extends OptionTable, Operands extends OperandTable>
  extends Syntax<Options, Operands>, Omit<CommandHelp, "usage" | "rows"> {
  /** By default the usage is made from the operands and the required options. */
  usage?: string;
  /** Returns the exit code, or nothing for 0. */
  run(values: Values<Options> & Values<Operands>, invocation: Invocation): Promise<number | void> | number | void;
}

export const HELP_ROW: HelpRow = { label: "-h, --help", description: "Prints this help." };

/** Defines a command in Howdah's syntax. */
export function defineCommand<const Options extends OptionTable = {}, const Operands extends OperandTable = {}>(
  definition: CommandDefinition<Options, Operands>,
): Command {
  return {
    // Only `--help` needs the help, so a job does not wait for it to be made.
    get help() {
      return describeCommand(definition);
    },
    async run(invocation) {
      const values = parseCommandLine(invocation.name, invocation.words, definition);
      if (values === null) return printHelp(invocation.name, this.help);
      return (await definition.run(values, invocation)) ?? 0;
    },
  };
}

function describeCommand(definition: Omit<CommandDefinition<OptionTable, OperandTable>, "run">): CommandHelp {
  const { summary, description, details, example } = definition;
  const operands = Object.values(definition.operands ?? {});
  const options = Object.entries(definition.options ?? {});
  const required = options.filter(([, option]) => option.required);
  const usage = [
    ...operands.map(operandLabel),
    ...required.map(([key, option]) => optionLabel(key, option)),
    ...(options.length > required.length ? ["[OPTIONS]"] : []),
  ];
  const rows = [
    ...operands.map((operand) => ({ ...operand, label: operand.value, section: "Arguments" })),
    ...options.flatMap(([key, option]) => describeOption(key, option)),
    HELP_ROW,
  ];
  return { summary, description, details, example, usage: definition.usage ?? usage.join(" "), rows };
}

/** Defines a command whose first word names one of its subcommands. */
export function defineGroup(summary: string, subcommands: Record<string, Command>): Command {
  return {
    subcommands,
    get help() {
      const rows = Object.entries(subcommands).map(([label, { help }]) => ({
        label,
        description: help.summary,
        section: "Commands",
      }));
      return { summary, usage: "COMMAND", rows: [HELP_ROW, ...rows] };
    },
    async run({ name, words: [word, ...words], terminal }) {
      if (word === undefined) {
        terminal.print(formatHelp(name, this.help));
        return 1;
      }
      if (word === "--help" || word === "-h") return printHelp(name, this.help);
      if (word === "help") return this.run({ name, words: [...words, "--help"], terminal });
      const subcommand = Object.hasOwn(subcommands, word) ? subcommands[word] : undefined;
      if (!subcommand) throw unknownCommandError(name, word, findClosestMatch(word, Object.keys(subcommands)));
      return subcommand.run({ name: `${name} ${word}`, words, terminal });
    },
  };
}

export function unknownCommandError(parent: string, word: string, suggestion: string | undefined): Error {
  return badOptionError(
    `${word} is not a command.`,
    suggestion ? `Did you mean \`${parent} ${suggestion}\`?` : `Run \`${parent} --help\` for the commands.`,
  );
}

/** Returns the exit code. */
export function printHelp(name: string, help: CommandHelp): number {
  process.stdout.write(formatHelp(name, help));
  return 0;
}
