// The commands of a Hadoop home, `howdah fs` and `howdah hadoop-home`. They are a bundle of their own.

import { existsSync } from "node:fs";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { COMMANDS_BY_TOOL, UNSUPPORTED_COMMANDS, type HadoopTool } from "./command-tables.ts";
import { badOptionError, unsupportedError } from "../../model/errors.ts";
import { HADOOP_VERSION, STREAMING_JAR } from "../../model/hadoop-home.ts";
import { findClosestMatch } from "../../util/text.ts";
import { formatCommandError, formatFailure } from "../../cli/output/failures.ts";
import { exitOnBrokenPipe } from "../../cli/output/stdout.ts";
import { Terminal } from "../../cli/output/terminal.ts";
import { printLines } from "./printing.ts";

type SubcommandHandler = (words: string[], terminal: Terminal) => Promise<number> | number;
type Subcommand = { [T in HadoopTool]: keyof (typeof COMMANDS_BY_TOOL)[T] }[HadoopTool];

/** Hadoop's tools exit with -1 when they cannot do as asked. */
const ERROR_EXIT_CODE = 255;

const loadAndRunFsShell = async (words: string[], name = "hadoop fs") =>
  (await import("../fs-shell/shell.ts")).runFsShell(words, name);
const application: SubcommandHandler = async (words, terminal) =>
  (await import("./yarn.ts")).yarnApplication(words, terminal);

const HANDLERS: Record<Subcommand, SubcommandHandler> = {
  fs: (words) => loadAndRunFsShell(words),
  dfs: (words) => loadAndRunFsShell(words),
  jar: async (words, terminal) => (await import("./streaming-jar.ts")).hadoopJar(words, terminal),
  streaming: async (words, terminal) => (await import("./streaming-jar.ts")).runHadoopStreaming(words, terminal),
  job: async (words, terminal) => (await import("./mapred-job.ts")).mapredJob(words, terminal),
  queue: async (words, terminal) => (await import("./mapred-queue.ts")).mapredQueue(words, terminal),
  application,
  app: application,
  node: async (words, terminal) => (await import("./yarn.ts")).yarnNode(words, terminal),
  logs: async (words, terminal) => (await import("./yarn-logs.ts")).yarnLogs(words, terminal),
  getconf: async (words) => (await import("./getconf.ts")).getconf(words),
  // Tools take the first number on the first line, or its second word.
  version: () =>
    printLines(
      `Hadoop ${HADOOP_VERSION}`,
      `This is Howdah ${manifest.version}, which stands in for that release and runs no Java.`,
    ),
  classpath() {
    const { HADOOP_HOME: home = ".", HADOOP_CONF_DIR: folder } = process.env;
    return printLines(`${folder || join(home, "etc/hadoop")}:${join(home, STREAMING_JAR)}`);
  },
};

/** Returns the exit code. It reports its own errors, because its bundle has its own copy of their class. */
export async function runHadoopCommand(name: string, words: string[]): Promise<number> {
  const terminal = new Terminal({ isPlain: name !== "hadoop-home" });
  exitOnBrokenPipe(); // A job writes nothing to stdout while it runs.
  try {
    if (name === "hadoop-home")
      return (await import("./hadoop-home-command.ts")).hadoopHomeCommand(words, terminal);
    return await (name === "fs"
      ? loadAndRunFsShell(words, "howdah fs")
      : runTool(name as HadoopTool, words, terminal));
  } catch (error) {
    terminal.print(formatCommandError(error, terminal));
    return name === "hadoop-home" ? 1 : ERROR_EXIT_CODE;
  }
}

async function runTool(tool: HadoopTool, [name, ...words]: string[], terminal: Terminal): Promise<number> {
  if (name === "--config") {
    if (!existsSync(words[0] ?? ""))
      throw badOptionError(
        `There is no folder ${words[0] ?? "after --config"}.`,
        "--config takes the folder of core-site.xml.",
      );
    process.env.HADOOP_CONF_DIR = words[0];
  }
  if (name === "--config" || name === "--loglevel") return runTool(tool, words.slice(1), terminal);
  if (name === "--debug") return runTool(tool, words, terminal);
  if (name === undefined || /^(--?help|-h|help)$/.test(name)) {
    const rows = Object.entries(COMMANDS_BY_TOOL[tool]).map(
      ([command, description]) => `  ${command.padEnd(13)}${description.replaceAll("`", "")}`,
    );
    printLines(
      `Usage: ${tool} [--config DIR] COMMAND [OPTIONS]`,
      "",
      "This is Howdah, in the place of Hadoop.",
      "",
      ...rows,
    );
    return Number(name === undefined);
  }
  if (Object.hasOwn(COMMANDS_BY_TOOL[tool], name)) return HANDLERS[name as Subcommand](words, terminal);

  const alternative = Object.entries(UNSUPPORTED_COMMANDS).find(([names]) =>
    names.split(", ").includes(`${tool} ${name}`),
  )?.[1];
  const suggestion = findClosestMatch(name.replace(/^-+/, ""), Object.keys(COMMANDS_BY_TOOL[tool]));
  const help = `Run \`${tool} --help\` for the commands.${tool === "yarn" ? " JavaScript's Yarn is also called `yarnpkg`." : ""}`;
  const { failure } = unsupportedError(
    `\`${tool} ${name}\``,
    alternative ?? (suggestion ? `Did you mean \`${tool} ${suggestion}\`?` : help),
  );
  terminal.print(formatFailure(failure, terminal));
  return 1;
}
