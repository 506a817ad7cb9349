// The entry point of the bundle that has the tools of a Hadoop home: `hadoop`, `hdfs`, `mapred` and `yarn`.

import { existsSync } from "node:fs";
import manifest from "../../../package.json" with { type: "json" };
import { badOptionError, unsupportedError, type HowdahError } from "../../model/errors.ts";
import { HADOOP_VERSION } from "../../model/hadoop-home.ts";
import { formatCommandError, formatFailure } from "../../terminal/failures.ts";
import { exitOnBrokenPipe } from "../../terminal/stdout.ts";
import { Terminal } from "../../terminal/terminal.ts";
import { findClosestMatch } from "../../util/text.ts";
import { findInstalledRelease, findJavaHome, requireJavaHome } from "../java/layout.ts";
import { COMMANDS_BY_TOOL, UNSUPPORTED_COMMANDS, type HadoopTool } from "./command-tables.ts";
import { ERROR_EXIT_CODE, printLines } from "./printing.ts";

/** As in Hadoop, a word that has a package is the name of a class to run. */
const QUALIFIED_CLASS_PATTERN = /^[\w$]+(\.[\w$]+)+$/;
/** In a home with Java, so is a capitalized word, which no subcommand is. */
const SIMPLE_CLASS_PATTERN = /^[A-Z][\w$]*$/;

/** Returns the exit code. */
type SubcommandHandler = (words: string[], terminal: Terminal) => Promise<number> | number;
type Subcommand = { [T in HadoopTool]: keyof (typeof COMMANDS_BY_TOOL)[T] }[HadoopTool];

const fileShell = async (name: string, words: string[]) =>
  (await import("../fs-shell/shell.ts")).runFsShell(words, name);
const application: SubcommandHandler = async (words, terminal) =>
  (await import("./yarn-application.ts")).yarnApplication(words, terminal);

const HANDLERS: Record<Subcommand, SubcommandHandler> = {
  fs: (words) => fileShell("hadoop fs", words),
  dfs: (words) => fileShell("hadoop fs", words),
  jar: async (words, terminal) => (await import("./hadoop-jar.ts")).hadoopJar(words, terminal),
  streaming: async (words, terminal) => (await import("./mapred-streaming.ts")).mapredStreaming(words, terminal),
  job: async (words, terminal) => (await import("./mapred-job.ts")).mapredJob(words, terminal),
  queue: async (words, terminal) => (await import("./mapred-queue.ts")).mapredQueue(words, terminal),
  application,
  app: application,
  node: async (words, terminal) => (await import("./yarn-node.ts")).yarnNode(words, terminal),
  logs: async (words, terminal) => (await import("./yarn-logs.ts")).yarnLogs(words, terminal),
  getconf: async (words) => (await import("./hdfs-getconf.ts")).hdfsGetconf(words),
  // Other tools read the version as the first number on the first line, or as that line's second word.
  version: () => {
    const release = findInstalledRelease() ?? HADOOP_VERSION;
    return printLines(`Hadoop ${release}`, `This is Howdah ${manifest.version}, which stands in for that release.`);
  },
  classpath: async (words) => (await import("./hadoop-classpath.ts")).hadoopClasspath(words),
};

/** Returns the exit code. */
export function runHadoopTool(tool: HadoopTool, words: string[]): Promise<number> {
  // The adapter starts this command, whose local jobs must outlive a driver that has closed its pipes.
  if (words[0] === "java-bridge")
    return runReportingErrors(async (terminal) =>
      (await import("./java-client/bridge-process.ts")).serveDriver(terminal),
    );
  // Exiting when stdout closes, as in `hadoop fs -cat big | head`, is safe for streaming jobs, which print to stderr.
  exitOnBrokenPipe();
  return runReportingErrors((terminal) => dispatch(tool, words, terminal));
}

/** Runs the file shell under another name, such as `howdah fs`. Returns the exit code. */
export function runFileShell(name: string, words: string[]): Promise<number> {
  return runReportingErrors(() => fileShell(name, words));
}

/**
 * Runs a command, and turns an error into a message and Hadoop's exit code. The calling bundle cannot do that, because
 * this bundle has its own copy of the class `HowdahError`, which the caller's `instanceof` would not recognize.
 */
async function runReportingErrors(command: (terminal: Terminal) => Promise<number>): Promise<number> {
  const terminal = new Terminal({ isPlain: true });
  try {
    return await command(terminal);
  } catch (error) {
    terminal.print(formatCommandError(error, terminal));
    return ERROR_EXIT_CODE;
  }
}

async function dispatch(tool: HadoopTool, [name, ...words]: string[], terminal: Terminal): Promise<number> {
  // Hadoop's shell scripts take `--config DIR`, `--loglevel LEVEL` and `--debug` before the subcommand. The level is
  // for Java drivers, and the last is ignored.
  if (name === "--config") setConfigurationFolder(words[0]);
  if (name === "--loglevel") process.env.HADOOP_ROOT_LOGGER ||= `${words[0] ?? "INFO"},console`;
  if (name === "--config" || name === "--loglevel") return dispatch(tool, words.slice(1), terminal);
  if (name === "--debug") return dispatch(tool, words, terminal);

  if (name === undefined || /^(--?help|-h|help)$/.test(name)) {
    printToolHelp(tool);
    // Asking for help succeeds, and giving no subcommand is a usage error.
    return name === undefined ? 1 : 0;
  }
  if (Object.hasOwn(COMMANDS_BY_TOOL[tool], name)) return HANDLERS[name as Subcommand](words, terminal);
  if (QUALIFIED_CLASS_PATTERN.test(name) || (SIMPLE_CLASS_PATTERN.test(name) && findJavaHome())) {
    const { runDriver } = await import("../java/run-driver.ts");
    return runDriver(requireJavaHome(`The class ${name}`), name, words);
  }
  terminal.print(formatFailure(unknownSubcommandError(tool, name).failure, terminal));
  return 1;
}

function setConfigurationFolder(folder: string | undefined): void {
  if (folder === undefined || !existsSync(folder))
    throw badOptionError(
      `There is no folder ${folder ?? "after --config"}.`,
      "--config takes the folder of core-site.xml.",
    );
  process.env.HADOOP_CONF_DIR = folder;
}

function printToolHelp(tool: HadoopTool): void {
  const rows = Object.entries(COMMANDS_BY_TOOL[tool]).map(
    ([command, description]) => `  ${command.padEnd(13)}${description.replaceAll("`", "")}`,
  );
  printLines(
    `Usage: ${tool} [--config DIR] COMMAND [OPTIONS]`,
    `   or: ${tool} [--config DIR] CLASSNAME [ARGUMENTS]`,
    "",
    "This is Howdah, in the place of Hadoop.",
    "",
    ...rows,
  );
}

function unknownSubcommandError(tool: HadoopTool, name: string): HowdahError {
  const command = `${tool} ${name}`;
  const alternative = Object.entries(UNSUPPORTED_COMMANDS).find(([names]) =>
    names.split(", ").includes(command),
  )?.[1];
  const suggestion = findClosestMatch(name.replace(/^-+/, ""), Object.keys(COMMANDS_BY_TOOL[tool]));
  const yarnHint = tool === "yarn" ? " JavaScript's Yarn is also called `yarnpkg`." : "";
  const advice = suggestion
    ? `Did you mean \`${tool} ${suggestion}\`?`
    : `Run \`${tool} --help\` for the commands.${yarnHint}`;
  return unsupportedError(`\`${command}\``, alternative ?? advice);
}
