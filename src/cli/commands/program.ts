// Every command but those that run a job.

import { Command, CommanderError } from "commander";
import { badOption } from "../../model/errors.ts";
import { runToExit } from "../exit.ts";
import { exitWhenReaderLeaves } from "../stdout.ts";
import type { Terminal } from "../terminal.ts";
import { addAccessCommands } from "./access.ts";
import { addCacheCommands } from "./cache.ts";
import { addClusterCommands } from "./cluster.ts";
import { addJobCommands } from "./job.ts";
import { addLoginCommands } from "./login.ts";
import { addPageCommands } from "./page.ts";
import { addServiceCommands } from "./services.ts";

/** Returns the exit code. It reports its own errors, because its bundle has its own copy of their class. */
export function runCommand(words: string[]): Promise<number> {
  return runToExit((terminal) => parseAndRun(words, terminal));
}

async function parseAndRun(words: string[], terminal: Terminal): Promise<number> {
  exitWhenReaderLeaves();
  const program = new Command("howdah").exitOverride().configureOutput({ outputError: () => {} });
  const groups = {
    worker: program.command("worker").description("Run, list and drain workers"),
    tracker: program.command("tracker").description("Run a tracker, and reload its settings"),
  };
  addServiceCommands(program, groups, terminal);
  const jobs = program.command("job").description("List, show, wait for and kill jobs, and read their logs");
  addJobCommands(jobs, terminal);
  addPageCommands(program, jobs, terminal);
  addCacheCommands(
    program.command("cache").description("List, check and prune the copies of jobs' files"),
    terminal,
  );
  addClusterCommands(program, groups, terminal);
  addAccessCommands(program, groups.worker, terminal);
  addLoginCommands(program, terminal);
  try {
    await program.parseAsync(words, { from: "user" });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.code.startsWith("commander.help")) return error.exitCode;
    const [problem = "", guess] = error.message.replace(/^error: /, "").split("\n");
    const command = words
      .slice(0, error.code === "commander.unknownCommand" ? 1 : 2)
      .filter((word) => /^[a-z]+$/.test(word));
    throw badOption(
      problem.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, "."),
      guess?.slice(1, -1) ?? `Run \`howdah ${command.join(" ")} --help\` for the options.`,
    );
  }
}
