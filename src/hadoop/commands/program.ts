// The commands of a Hadoop home, `howdah fs` and `howdah hadoop-home`. They are a bundle of their own.

import { existsSync } from "node:fs";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { COMMANDS, NOT_PROVIDED_COMMANDS, type Tool } from "../streaming/command-tables.ts";
import { badOption, unsupported } from "../../model/errors.ts";
import { HADOOP_VERSION, STREAMING_JAR } from "../../model/hadoop-home.ts";
import { nearest } from "../../util/text.ts";
import { formatError, formatFailure } from "../../cli/failures.ts";
import { exitWhenReaderLeaves } from "../../cli/stdout.ts";
import { Terminal } from "../../cli/terminal.ts";
import { print } from "./printing.ts";

type Handler = (words: string[], terminal: Terminal) => Promise<number> | number;
type Subcommand = { [T in Tool]: keyof (typeof COMMANDS)[T] }[Tool];

/** Hadoop's tools exit with -1 when they cannot do as asked. */
const REFUSED = 255;

const fileShell = async (words: string[], name = "hadoop fs") =>
  (await import("../fs-shell/shell.ts")).runShell(words, name);
const application: Handler = async (words, terminal) => (await import("./yarn.ts")).application(words, terminal);

const HANDLERS: Record<Subcommand, Handler> = {
  fs: (words) => fileShell(words),
  dfs: (words) => fileShell(words),
  jar: async (words, terminal) => (await import("./jar.ts")).jar(words, terminal),
  streaming: async (words, terminal) => (await import("./jar.ts")).streamingAsHadoop(words, terminal),
  job: async (words, terminal) => (await import("./mapred-job.ts")).mapredJob(words, terminal),
  queue: async (words, terminal) => (await import("./mapred-queue.ts")).mapredQueue(words, terminal),
  application,
  app: application,
  node: async (words, terminal) => (await import("./yarn.ts")).node(words, terminal),
  logs: async (words, terminal) => (await import("./yarn-logs.ts")).yarnLogs(words, terminal),
  getconf: async (words) => (await import("./getconf.ts")).getconf(words),
  // Tools take the first number on the first line, or its second word.
  version: () =>
    print(
      `Hadoop ${HADOOP_VERSION}`,
      `This is Howdah ${manifest.version}, which stands in for that release and runs no Java.`,
    ),
  classpath() {
    const { HADOOP_HOME: home = ".", HADOOP_CONF_DIR: folder } = process.env;
    return print(`${folder || join(home, "etc/hadoop")}:${join(home, STREAMING_JAR)}`);
  },
};

/** Returns the exit code. It reports its own errors, because its bundle has its own copy of their class. */
export async function runHadoopCommand(name: string, words: string[]): Promise<number> {
  const terminal = new Terminal({ isPlain: name !== "hadoop-home" });
  exitWhenReaderLeaves(); // A job writes nothing to stdout while it runs.
  try {
    if (name === "hadoop-home") return (await import("./make-home.ts")).hadoopHome(words, terminal);
    return await (name === "fs" ? fileShell(words, "howdah fs") : runTool(name as Tool, words, terminal));
  } catch (error) {
    terminal.print(formatError(error, terminal));
    return name === "hadoop-home" ? 1 : REFUSED;
  }
}

async function runTool(tool: Tool, [name, ...words]: string[], terminal: Terminal): Promise<number> {
  if (name === "--config") {
    if (!existsSync(words[0] ?? ""))
      throw badOption(
        `There is no folder ${words[0] ?? "after --config"}.`,
        "--config takes the folder of core-site.xml.",
      );
    process.env.HADOOP_CONF_DIR = words[0];
  }
  if (name === "--config" || name === "--loglevel") return runTool(tool, words.slice(1), terminal);
  if (name === "--debug") return runTool(tool, words, terminal);
  if (name === undefined || /^(--?help|-h|help)$/.test(name)) {
    const rows = Object.entries(COMMANDS[tool]).map(
      ([command, meaning]) => `  ${command.padEnd(13)}${meaning.replaceAll("`", "")}`,
    );
    print(
      `Usage: ${tool} [--config DIR] COMMAND [OPTIONS]`,
      "",
      "This is Howdah, in the place of Hadoop.",
      "",
      ...rows,
    );
    return Number(name === undefined);
  }
  if (Object.hasOwn(COMMANDS[tool], name)) return HANDLERS[name as Subcommand](words, terminal);

  const instead = Object.entries(NOT_PROVIDED_COMMANDS).find(([names]) =>
    names.split(", ").includes(`${tool} ${name}`),
  )?.[1];
  const guess = nearest(name.replace(/^-+/, ""), Object.keys(COMMANDS[tool]));
  const help = `Run \`${tool} --help\` for the commands.${tool === "yarn" ? " JavaScript's Yarn is also called `yarnpkg`." : ""}`;
  const { failure } = unsupported(
    `\`${tool} ${name}\``,
    instead ?? (guess ? `Did you mean \`${tool} ${guess}\`?` : help),
  );
  terminal.print(formatFailure(failure, terminal));
  return 1;
}
