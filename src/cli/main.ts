#!/usr/bin/env node

// The entry point of `howdah`. This bundle has only the commands that run a job, so that a job starts quickly.
// The other commands are in two bundles that load on demand: see LIBRARIES in scripts/build.js.

import "./prestart-runner.ts";
import manifest from "../../package.json" with { type: "json" };
import { HADOOP_COMMANDS } from "../model/hadoop-home.ts";
import type { Terminal } from "../terminal/terminal.ts";
import { JOB_RUNNING_COMMANDS } from "./commands/job-running-commands.ts";
import { runAndSetExitCode } from "./exit-code.ts";

/** Returns the exit code. */
async function main(argv: string[], terminal: Terminal): Promise<number> {
  const [name = "", ...words] = argv;
  if (name === "help" && words.length > 0) return main([...words, "--help"], terminal);
  if (/^(version|--?version|-v)$/.test(name)) {
    process.stdout.write(`${manifest.version}\n`);
    return 0;
  }

  const loadCommand = JOB_RUNNING_COMMANDS.get(name);
  if (loadCommand) {
    const command = await loadCommand();
    return command.run({ name: `howdah ${name}`, words, terminal });
  }
  // The scripts of a Hadoop home call `howdah hadoop`, `howdah hdfs` and so on.
  const tool = HADOOP_COMMANDS.find((each) => each === name);
  if (tool) {
    const { runHadoopTool } = await import("../hadoop/commands/program.ts");
    return runHadoopTool(tool, words);
  }
  const { runProgram } = await import("./program.ts");
  return runProgram(argv);
}

void runAndSetExitCode((terminal) => main(process.argv.slice(2), terminal));
