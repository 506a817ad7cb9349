// Every command but those that run a job.

import { Command, CommanderError } from "commander";
import { badOptionError } from "../../model/errors.ts";
import { runAndSetExitCode } from "../exit-code.ts";
import { exitOnBrokenPipe } from "../output/stdout.ts";
import type { Terminal } from "../output/terminal.ts";
import { addAccessCommands } from "./user-token-audit.ts";
import { addCacheCommands } from "./cache.ts";
import { addClusterCommands } from "./queue-worker-pool.ts";
import { addJobCommands } from "./job.ts";
import { addLoginCommands } from "./login.ts";
import { addUiAndReportCommands } from "./ui.ts";
import { addServiceCommands } from "./services.ts";

/** Returns the exit code. It reports its own errors, because its bundle has its own copy of their class. */
export function runManagementCommand(argv: string[]): Promise<number> {
  return runAndSetExitCode((terminal) => parseAndRun(argv, terminal));
}

async function parseAndRun(argv: string[], terminal: Terminal): Promise<number> {
  exitOnBrokenPipe();
  const program = new Command("howdah").exitOverride().configureOutput({ outputError: () => {} });
  const groups = {
    worker: program.command("worker").description("Run, list and drain workers"),
    tracker: program.command("tracker").description("Run a tracker, and reload its settings"),
  };
  addServiceCommands(program, groups, terminal);
  const jobs = program.command("job").description("List, show, wait for and kill jobs, and read their logs");
  addJobCommands(jobs, terminal);
  addUiAndReportCommands(program, jobs, terminal);
  addCacheCommands(
    program.command("cache").description("List, check and prune the copies of jobs' files"),
    terminal,
  );
  addClusterCommands(program, groups, terminal);
  addAccessCommands(program, groups.worker, terminal);
  addLoginCommands(program, terminal);
  try {
    await program.parseAsync(argv, { from: "user" });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.code.startsWith("commander.help")) return error.exitCode;
    const [problem = "", suggestion] = error.message.replace(/^error: /, "").split("\n");
    const command = argv
      .slice(0, error.code === "commander.unknownCommand" ? 1 : 2)
      .filter((word) => /^[a-z]+$/.test(word));
    throw badOptionError(
      problem.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, "."),
      suggestion?.slice(1, -1) ?? `Run \`howdah ${command.join(" ")} --help\` for the options.`,
    );
  }
}
