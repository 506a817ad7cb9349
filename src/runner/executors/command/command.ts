import { arrayIndexOfTask } from "../../../model/array-indexes.ts";
import { KiB } from "../../../model/limits.ts";
import type { CommandArgv, CommandSpec } from "../../../model/spec.ts";
import type { TaskResult } from "../../../model/attempts/task-work.ts";
import { programFailedError, runProgram } from "../../programs/run-program.ts";
import type { ByteSource } from "../../../records/sources-and-sinks.ts";
import type { AttemptContext } from "../../context.ts";
import { withPendingOutput } from "../../map-reduce-task.ts";
import { checkSharedPaths } from "../../lifecycle/shared-paths.ts";
import { StdoutFile } from "../../stdout-file.ts";
import { withProgramHost } from "../../task-folder.ts";

const stdoutBuffer = Buffer.allocUnsafeSlow(64 * KiB);

/** One run of a command job. */
export function runCommandTask(context: AttemptContext<CommandSpec>, task: number): Promise<TaskResult> {
  const { command, indexes, items } = context.spec;
  const index = indexes ? arrayIndexOfTask(indexes, task) : undefined;
  const item = items?.[index! - 1];
  // Failures name the command as it was typed, so that those of all items are told as one.
  const argv =
    item === undefined ? command : (command.map((word) => word.replaceAll("{}", () => item)) as CommandArgv);
  checkSharedPaths(context);
  return withPendingOutput(context, (pending) =>
    withProgramHost(context, { index, item, outputDirectory: pending?.directory }, async (host) => {
      const readStdout = (stdout: ByteSource) => saveStdout(stdout, context);
      const programResult = await runProgram(host, "command", argv, {
        writeStdin: null,
        readStdout,
        waitsForStdout: false,
      });
      if (programResult.exit.code !== 0) throw programFailedError(host, "command", command, programResult);
      return {};
    }),
  );
}

async function saveStdout(stdout: ByteSource, context: AttemptContext): Promise<void> {
  const file = new StdoutFile(context);
  try {
    for (let length; (length = await stdout.read(stdoutBuffer)) > 0; context.reporter.reportProgress())
      file.write(stdoutBuffer.subarray(0, length));
  } finally {
    await file.close();
  }
}
