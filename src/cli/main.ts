#!/usr/bin/env node

import "./prestart-runner.ts";
import manifest from "../../package.json" with { type: "json" };
import { badOptionError } from "../model/errors.ts";
import { HADOOP_COMMANDS } from "../model/hadoop-home.ts";
import { findClosestMatch } from "../util/text.ts";
import { runExecCommand } from "./commands/exec.ts";
import { runAndSetExitCode } from "./exit-code.ts";
import { MAIN_HELP } from "./help.ts";
import { runStreamingCommand } from "./commands/streaming.ts";
import type { Terminal } from "./output/terminal.ts";

/** These are a bundle of their own, so that a job pays for none of them. */
const MANAGEMENT_COMMANDS = [
  "job",
  "cache",
  "queue",
  "worker",
  "pool",
  "user",
  "token",
  "audit",
  "tracker",
  "up",
  "ui",
  "login",
  "logout",
];

/** So are these. A home's scripts call those that have Hadoop's names. */
const HADOOP_BUNDLE_COMMANDS: string[] = ["fs", "hadoop-home", ...HADOOP_COMMANDS];

/** Returns the exit code. */
async function main([name, ...argv]: string[], terminal: Terminal): Promise<number> {
  if (name === undefined) {
    terminal.print(MAIN_HELP);
    return 1;
  }
  if (name === "help" && argv[0] !== undefined) return main([...argv, "--help"], terminal);
  if (/^(help|--?help|-h)$/.test(name)) return printToStdout(MAIN_HELP);
  if (/^(version|--?version|-v)$/.test(name)) return printToStdout(`${manifest.version}\n`);
  if (name === "streaming") return runStreamingCommand(argv, terminal);
  if (name === "exec") return runExecCommand(argv, terminal);
  if (name === "run") return (await import("./commands/run.ts")).runRunCommand(argv, terminal);
  if (name === "init") return (await import("./commands/init.ts")).runInitCommand(argv, terminal);
  if (MANAGEMENT_COMMANDS.includes(name))
    return (await import("./commands/program.ts")).runManagementCommand([name, ...argv]);
  if (HADOOP_BUNDLE_COMMANDS.includes(name))
    return (await import("../hadoop/commands/program.ts")).runHadoopCommand(name, argv);
  const suggestion =
    name === "jar" || name.startsWith("-")
      ? "streaming"
      : findClosestMatch(name, [
          "streaming",
          "exec",
          "run",
          "init",
          ...MANAGEMENT_COMMANDS,
          ...HADOOP_BUNDLE_COMMANDS,
        ]);
  throw badOptionError(
    `${name} is not a command.`,
    suggestion ? `Did you mean \`howdah ${suggestion}\`?` : "Run `howdah --help` for the commands.",
  );
}

function printToStdout(text: string): number {
  process.stdout.write(text);
  return 0;
}

void runAndSetExitCode((terminal) => main(process.argv.slice(2), terminal));
