#!/usr/bin/env node

import "./head-start.ts";
import manifest from "../../package.json" with { type: "json" };
import { badOption } from "../model/errors.ts";
import { HADOOP_COMMANDS } from "../model/hadoop-home.ts";
import { nearest } from "../util/text.ts";
import { exec } from "./exec.ts";
import { runToExit } from "./exit.ts";
import { MAIN_HELP } from "./help.ts";
import { streaming } from "./streaming.ts";
import type { Terminal } from "./terminal.ts";

/** These are a bundle of their own, so that a job pays for none of them. */
const OTHER_COMMANDS = [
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
const HADOOP_BUNDLE: string[] = ["fs", "hadoop-home", ...HADOOP_COMMANDS];

/** Returns the exit code. */
async function main([name, ...words]: string[], terminal: Terminal): Promise<number> {
  if (name === undefined) {
    terminal.print(MAIN_HELP);
    return 1;
  }
  if (name === "help" && words[0] !== undefined) return main([...words, "--help"], terminal);
  if (/^(help|--?help|-h)$/.test(name)) return show(MAIN_HELP);
  if (/^(version|--?version|-v)$/.test(name)) return show(`${manifest.version}\n`);
  if (name === "streaming") return streaming(words, terminal);
  if (name === "exec") return exec(words, terminal);
  if (name === "run") return (await import("./run.ts")).run(words, terminal);
  if (name === "init") return (await import("./init.ts")).init(words, terminal);
  if (OTHER_COMMANDS.includes(name)) return (await import("./commands/program.ts")).runCommand([name, ...words]);
  if (HADOOP_BUNDLE.includes(name))
    return (await import("../hadoop/commands/program.ts")).runHadoopCommand(name, words);
  const guess =
    name === "jar" || name.startsWith("-")
      ? "streaming"
      : nearest(name, ["streaming", "exec", "run", "init", ...OTHER_COMMANDS, ...HADOOP_BUNDLE]);
  throw badOption(
    `${name} is not a command.`,
    guess ? `Did you mean \`howdah ${guess}\`?` : "Run `howdah --help` for the commands.",
  );
}

function show(text: string): number {
  process.stdout.write(text);
  return 0;
}

void runToExit((terminal) => main(process.argv.slice(2), terminal));
