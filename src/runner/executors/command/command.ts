import { indexOfTask } from "../../../model/indexes.ts";
import { KiB } from "../../../model/limits.ts";
import type { Command, CommandSpec } from "../../../model/spec.ts";
import type { WorkResult } from "../../../model/work.ts";
import { programFailed, runProgram } from "../../programs/program.ts";
import type { ByteSource } from "../../../records/streams.ts";
import type { AttemptContext } from "../../context.ts";
import { withPendingOutput } from "../../data-task.ts";
import { checkLandmarks } from "../../lifecycle/shared-paths.ts";
import { StdoutFile } from "../../stdout-file.ts";
import { withProgramHost } from "../../task-folder.ts";

const buffer = Buffer.allocUnsafeSlow(64 * KiB);

/** One run of a command job. */
export function runCommand(context: AttemptContext<CommandSpec>, task: number): Promise<WorkResult> {
  const { command, indexes, items } = context.spec;
  const index = indexes ? indexOfTask(indexes, task) : undefined;
  const item = items?.[index! - 1];
  // Failures name the command as it was typed, so that those of all items are told as one.
  const words =
    item === undefined ? command : (command.map((word) => word.replaceAll("{}", () => item)) as Command);
  checkLandmarks(context);
  return withPendingOutput(context, (pending) =>
    withProgramHost(context, { index, item, outputDirectory: pending?.directory }, async (host) => {
      const collect = (stdout: ByteSource) => save(stdout, context);
      const finished = await runProgram(host, "command", words, { feed: null, collect, waitsForStdout: false });
      if (finished.exit.code !== 0) throw programFailed(host, "command", command, finished);
      return {};
    }),
  );
}

async function save(stdout: ByteSource, context: AttemptContext): Promise<void> {
  const file = new StdoutFile(context);
  try {
    for (let length; (length = await stdout.read(buffer)) > 0; context.reporter.touch())
      file.write(buffer.subarray(0, length));
  } finally {
    await file.close();
  }
}
