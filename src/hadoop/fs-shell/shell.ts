// Hadoop's file shell, over every store.

import { absolutePath } from "../../client/locations.ts";
import type { Properties } from "../conf/properties.ts";
import { missingSiteFolder, readProperties, siteFiles } from "../conf/site.ts";
import { badOption } from "../../model/errors.ts";
import { nearest } from "../../util/text.ts";
import { chgrp, chmod, chown, mkdir, setrep, touch, touchz } from "./changing.ts";
import { copy } from "./copying.ts";
import { appendToFile, getmerge } from "./joining.ts";
import { find, ls, stat, test } from "./listing.ts";
import { mv } from "./moving.ts";
import { cat, head, tail, text } from "./reading.ts";
import { expunge, rm, rmdir } from "./removing.ts";
import { printable, Session } from "./session.ts";
import { count, df, du } from "./sizes.ts";
import {
  NOT_PROVIDED_SHELL_COMMANDS,
  parseCall,
  SHELL_COMMANDS,
  UsageError,
  type Call,
  type CommandName,
} from "./usage.ts";

type Command = (session: Session, call: Call) => Promise<void>;

const BAD_USAGE = 255;
const GENERIC = "Generic options: -conf <file>, -D <name=value>, -fs <url>, -tokenCacheFile <file>";

const formerName =
  (oldName: string, name: string, option: string, command: Command): Command =>
  (session, call) => {
    process.stderr.write(
      `${oldName}: DEPRECATED: Please use '${name === "rm" ? "-rm" : name} -${option}' instead.\n`,
    );
    call.options.set(option, "");
    return command(session, call);
  };

const [put, get] = [copy({ fromLocal: true }), copy({ toLocal: true })];

const COMMANDS: Record<Exclude<CommandName, "help" | "usage">, Command> = {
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
  cp: copy({}),
  moveFromLocal: copy({ fromLocal: true, removesSource: true }),
  dus: formerName("dus", "du", "s", du),
  lsr: formerName("lsr", "ls", "R", ls),
  rmr: formerName("rmr", "rm", "r", rm),
};

const isCommand = (name: string): name is CommandName => Object.hasOwn(SHELL_COMMANDS, name);

/** `program` is what the usage calls it. Returns 0, 1 if any path failed, or 255 for bad usage. */
export async function runShell(given: string[], program: string): Promise<number> {
  const words = [...given];
  const properties = await takeGenericOptions(words);
  const word = words.shift() ?? "";
  const name = /^(--help|-h)$/.test(word) ? "help" : word.slice(1);
  const refuse = (...lines: string[]) => {
    process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(""));
    return BAD_USAGE;
  };
  if (word === "") return refuse(...usageOf(program, [], false));
  if (!word.startsWith("-") || !isCommand(name)) return refuse(`${word}: Unknown command`, adviceOn(word, program));
  if (name === "help" || name === "usage") {
    const names = words.map((each) => each.replace(/^-/, ""));
    const unknown = names.find((each) => !isCommand(each));
    if (unknown !== undefined) return refuse(`${unknown}: Unknown command`);
    process.stdout.write(`${usageOf(program, names as CommandName[], name === "help").join("\n")}\n`);
    return 0;
  }

  const session = new Session(name, properties);
  if (/^(rmr?|setrep)$/.test(name)) session.outliveReader();
  try {
    const call = parseCall(name, words);
    await session.attempt(call.operands.at(-1) ?? ".", () => COMMANDS[name](session, call));
    return session.exitCode;
  } catch (error) {
    if (error instanceof UsageError) return refuse(`${word}: ${error.message}`, ...usageOf(program, [name], false));
    throw error;
  } finally {
    session.close();
  }
}

async function takeGenericOptions(words: string[]): Promise<Properties> {
  const [files, assignments]: [string[], string[]] = [[], []];
  for (let found; (found = /^--?(conf|fs|jt|tokenCacheFile|libjars|D)$|^-D(.+)/s.exec(words[0] ?? ""));) {
    const [word, option = "D", attached] = found;
    words.shift();
    const value = attached ?? words.shift();
    if (value === undefined)
      throw badOption(`The option ${word} has no value.`, "Check for a variable that is not set.");
    if (option === "conf") files.push(absolutePath(value, process.cwd()));
    if (option === "D") assignments.push(value);
    if (option === "fs") assignments.unshift(`fs.defaultFS=${value}`);
    if (option === "tokenCacheFile") assignments.push(`mapreduce.job.credentials.binary=${value}`);
  }
  // Going on would turn a path that was meant for HDFS into one of this machine's.
  if (missingSiteFolder() && siteFiles().length === 0)
    throw badOption(`HADOOP_CONF_DIR is ${missingSiteFolder()}, which does not exist.`, "Correct it, or unset it.");
  const properties = await readProperties(files);
  for (const assignment of assignments) properties.assign(assignment, "-D");
  return properties;
}

function adviceOn(word: string, program: string): string {
  const name = word.replace(/^-+/, "");
  const instead = Object.entries(NOT_PROVIDED_SHELL_COMMANDS).find(([names]) => names.split(", ").includes(name));
  if (instead) return `Howdah does not have it. ${instead[1]}`;
  const guess = nearest(name, Object.keys(SHELL_COMMANDS));
  if (!guess) return `Run \`${program} -help\` for the commands.`;
  return `Did you mean -${guess}?${word.startsWith("-") ? "" : "  This command begins with a dash."}`;
}

/** Of every command, if none is named. */
function usageOf(program: string, names: CommandName[], withMeanings: boolean): string[] {
  const describe = (lead: string, name: CommandName) => {
    const [form, meaning] = SHELL_COMMANDS[name];
    return [`${lead}-${name} ${form}`, ...(withMeanings ? [`\t\t${meaning.replaceAll("`", "")}`] : [])];
  };
  const start = `Usage: ${program} [generic options]`;
  if (names.length > 0) return names.flatMap((name) => describe(`${start} `, name));
  return [
    start,
    ...Object.keys(SHELL_COMMANDS).flatMap((name) => describe("\t", name as CommandName)),
    "",
    GENERIC,
  ];
}
