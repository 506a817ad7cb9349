import { arrayIndexOfTask } from "../../../model/array-indexes.ts";
import type { TaskResult } from "../../../model/attempts/task-work.ts";
import { KiB } from "../../../model/limits.ts";
import type { CommandArgv, CommandSpec } from "../../../model/spec.ts";
import type { ByteSource } from "../../../records/sources-and-sinks.ts";
import { OWN_PROCESS_MARKS } from "../../../system/processes/marks.ts";
import type { AttemptContext, WorkOf } from "../../attempt/context.ts";
import { withPendingOutput } from "../../attempt/job-output.ts";
import { checkSharedPaths } from "../../attempt/shared-paths.ts";
import { StdoutFile } from "../../attempt/stdout-file.ts";
import { withProgramHost, type ProgramHostOptions } from "../../attempt/task-folder.ts";
import { programFailedError } from "../../programs/program-errors.ts";
import { runProgram } from "../../programs/run-program.ts";

const stdoutBuffer = Buffer.allocUnsafeSlow(64 * KiB);

/** Runs a command job's command once, for one index if the job is an array. */
export function runCommandTask(context: AttemptContext<CommandSpec>, work: WorkOf<"command">): Promise<TaskResult> {
  const { command, indexes, items, sandbox } = context.spec;
  const index = indexes ? arrayIndexOfTask(indexes, work.index) : undefined;
  const item = index === undefined ? undefined : items?.[index - 1];
  const argv = item === undefined ? command : substituteItem(command, item);
  const hostOptions: ProgramHostOptions = {
    hasOwnFolder: sandbox,
    reporterProtocol: null,
    marks: OWN_PROCESS_MARKS,
  };
  checkSharedPaths(context);
  return withPendingOutput(context, (pending) =>
    withProgramHost(context, hostOptions, { index, item, outputDirectory: pending?.directory }, async (host) => {
      const programResult = await runProgram(host, "command", argv, {
        writeStdin: null,
        readStdout: (stdout) => saveStdout(stdout, context),
        waitsForStdout: false,
      });
      // The error names the command as it was typed, so that the failures of all items are grouped as one.
      if (programResult.exit.code !== 0) throw programFailedError(host, "command", command, programResult);
      return {};
    }),
  );
}

function substituteItem(command: CommandArgv, item: string): CommandArgv {
  // A replacer function keeps `$&` and the like in an item from being expanded.
  return command.map((word) => word.replaceAll("{}", () => item)) as CommandArgv;
}

async function saveStdout(stdout: ByteSource, context: AttemptContext): Promise<void> {
  const file = new StdoutFile(context);
  try {
    for (;;) {
      const length = await stdout.read(stdoutBuffer);
      if (length === 0) return;
      file.write(stdoutBuffer.subarray(0, length));
      context.reporter.reportProgress();
    }
  } finally {
    await file.close();
  }
}
