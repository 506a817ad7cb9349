// Hadoop's file shell, over every store.

import { resolveLocation } from "../../client/locations.ts";
import type { HadoopProperties } from "../conf/properties.ts";
import { findMissingConfDir, readSiteProperties, findSiteFiles } from "../conf/site-files.ts";
import { badOptionError } from "../../model/errors.ts";
import { findClosestMatch } from "../../util/text.ts";
import { GENERIC_OPTIONS } from "../options/generic-options.ts";
import { readHadoopOptions, type HadoopOptions } from "../options/parser.ts";
import { chgrp, chmod, chown, mkdir, setrep, touch, touchz } from "./commands/create-and-modify.ts";
import { createCopyCommand } from "./commands/copy.ts";
import { appendToFile, getmerge } from "./commands/merge-and-append.ts";
import { find, ls, stat, test } from "./commands/list-and-stat.ts";
import { mv } from "./commands/move.ts";
import { cat, head, tail, text } from "./commands/display.ts";
import { rm, rmdir } from "./commands/delete.ts";
import { expunge } from "./commands/trash.ts";
import { replaceControlCharacters, FsShellSession } from "./session.ts";
import { count, df, du } from "./commands/disk-usage.ts";
import {
  UNSUPPORTED_FS_SHELL_COMMANDS,
  parseCommandArguments,
  FS_SHELL_COMMANDS,
  FsShellUsageError,
  type CommandArguments,
  type FsShellCommandName,
} from "./command-table.ts";

type CommandHandler = (session: FsShellSession, commandArguments: CommandArguments) => Promise<void>;

const USAGE_EXIT_CODE = 255;
const GENERIC_OPTIONS_HELP = "Generic options: -conf <file>, -D <name=value>, -fs <url>, -tokenCacheFile <file>";

/**
 * Makes the handler of an old command that means `command` with one option. `newName` is as Hadoop's warning has it.
 */
function deprecatedAlias(
  oldName: string,
  newName: string,
  option: string,
  command: CommandHandler,
): CommandHandler {
  return (session, commandArguments) => {
    process.stderr.write(`${oldName}: DEPRECATED: Please use '${newName} -${option}' instead.\n`);
    commandArguments.options.set(option, "");
    return command(session, commandArguments);
  };
}

const put = createCopyCommand({ fromLocal: true });
const get = createCopyCommand({ toLocal: true });

const HANDLERS: Record<Exclude<FsShellCommandName, "help" | "usage">, CommandHandler> = {
  appendToFile,
  cat,
  chgrp,
  chmod,
  chown,
  count,
  df,
  du,
  expunge,
  find,
  get,
  getmerge,
  head,
  ls,
  mkdir,
  mv,
  put,
  rm,
  rmdir,
  setrep,
  stat,
  tail,
  test,
  text,
  touch,
  touchz,
  copyFromLocal: put,
  copyToLocal: get,
  cp: createCopyCommand({}),
  moveFromLocal: createCopyCommand({ fromLocal: true, removesSource: true }),
  dus: deprecatedAlias("dus", "du", "s", du),
  lsr: deprecatedAlias("lsr", "ls", "R", ls),
  rmr: deprecatedAlias("rmr", "-rm", "r", rm),
};

const isCommand = (name: string): name is FsShellCommandName => Object.hasOwn(FS_SHELL_COMMANDS, name);

/**
 * Runs one command. `program` is the shell's name in the usage. Resolves to 0, 1 if a path failed, or 255 for bad
 * usage.
 */
export async function runFsShell(given: string[], program: string): Promise<number> {
  const { options: genericOptions, rest } = readHadoopOptions(given, GENERIC_OPTIONS);
  const properties = await loadProperties(genericOptions);
  const [word = "", ...words] = rest;
  const name = /^(--help|-h)$/.test(word) ? "help" : word.slice(1);
  const failUsage = (...lines: string[]) => {
    process.stderr.write(lines.map((line) => `${replaceControlCharacters(line)}\n`).join(""));
    return USAGE_EXIT_CODE;
  };
  if (word === "") return failUsage(...formatUsage(program, [], false));
  if (!word.startsWith("-") || !isCommand(name))
    return failUsage(`${word}: Unknown command`, unknownCommandAdvice(word, program));
  if (name === "help" || name === "usage") {
    const names = words.map((each) => each.replace(/^-/, ""));
    const unknown = names.find((each) => !isCommand(each));
    if (unknown !== undefined) return failUsage(`${unknown}: Unknown command`);
    process.stdout.write(`${formatUsage(program, names as FsShellCommandName[], name === "help").join("\n")}\n`);
    return 0;
  }

  const session = new FsShellSession(name, properties);
  if (/^(rmr?|setrep)$/.test(name)) session.ignoreBrokenPipe();
  try {
    const commandArguments = parseCommandArguments(name, words);
    await session.runReportingErrors(commandArguments.operands.at(-1) ?? ".", () =>
      HANDLERS[name](session, commandArguments),
    );
    return session.exitCode;
  } catch (error) {
    if (error instanceof FsShellUsageError)
      return failUsage(`${word}: ${error.message}`, ...formatUsage(program, [name], false));
    throw error;
  } finally {
    session.close();
  }
}

async function loadProperties(options: HadoopOptions<keyof typeof GENERIC_OPTIONS>): Promise<HadoopProperties> {
  const files = options.all("conf").map((location) => resolveLocation(location, process.cwd()));
  // Without its configuration, the shell would take a path that was meant for HDFS for a local path.
  if (findMissingConfDir() && findSiteFiles().length === 0)
    throw badOptionError(
      `HADOOP_CONF_DIR is ${findMissingConfDir()}, which does not exist.`,
      "Correct it, or unset it.",
    );
  const properties = await readSiteProperties(files);
  const fileSystem = options.first("fs");
  if (fileSystem !== undefined) properties.setFromAssignment(`fs.defaultFS=${fileSystem}`, "-fs");
  for (const assignment of options.all("D")) properties.setFromAssignment(assignment, "-D");
  for (const file of options.all("tokenCacheFile"))
    properties.setFromAssignment(`mapreduce.job.credentials.binary=${file}`, "-tokenCacheFile");
  return properties;
}

function unknownCommandAdvice(word: string, program: string): string {
  const name = word.replace(/^-+/, "");
  const alternative = Object.entries(UNSUPPORTED_FS_SHELL_COMMANDS).find(([names]) =>
    names.split(", ").includes(name),
  );
  if (alternative) return `Howdah does not have it. ${alternative[1]}`;
  const suggestion = findClosestMatch(name, Object.keys(FS_SHELL_COMMANDS));
  if (!suggestion) return `Run \`${program} -help\` for the commands.`;
  return `Did you mean -${suggestion}?${word.startsWith("-") ? "" : "  This command begins with a dash."}`;
}

/** Formats the usage of the named commands, or of every command if none is named. */
function formatUsage(program: string, names: FsShellCommandName[], withDescriptions: boolean): string[] {
  const describe = (prefix: string, name: FsShellCommandName) => {
    const [synopsis, description] = FS_SHELL_COMMANDS[name];
    return [
      `${prefix}-${name} ${synopsis}`,
      ...(withDescriptions ? [`\t\t${description.replaceAll("`", "")}`] : []),
    ];
  };
  const start = `Usage: ${program} [generic options]`;
  if (names.length > 0) return names.flatMap((name) => describe(`${start} `, name));
  return [
    start,
    ...Object.keys(FS_SHELL_COMMANDS).flatMap((name) => describe("\t", name as FsShellCommandName)),
    "",
    GENERIC_OPTIONS_HELP,
  ];
}
