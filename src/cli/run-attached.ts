// Runs a job for `howdah run`, `exec`, `streaming` and `job rerun`, and prints how it ended.

import { resolve } from "node:path";
import type { RunJobResult } from "../client/backend/context.ts";
import { chooseTracker } from "../run-job/choose-backend.ts";
import { runOnBackend } from "../run-job/run-job.ts";
import { badOptionError, toFailure } from "../model/errors.ts";
import { traitsOf } from "../model/job-kinds.ts";
import type { JobSpec } from "../model/spec.ts";
import { withTerminalAttached } from "../terminal/attach.ts";
import { parseRunJobFlags, type RunJobFlags } from "../terminal/run-options.ts";
import { escapeControls, type Terminal } from "../terminal/terminal.ts";
import { printJobSummary } from "./output/job-summary.ts";

/** Returns the exit code. `warnings` are printed after the first line, which says where the job runs. */
export async function runAttached(
  spec: JobSpec,
  flags: RunJobFlags,
  terminal: Terminal,
  warnings: string[] = [],
): Promise<number> {
  const options = parseRunJobFlags(flags);
  const tracker = chooseTracker(spec, options);
  const writeReport = flags.report === undefined ? null : await prepareReport(flags.report, flags, terminal);
  const { result, signalExitCode } = await withTerminalAttached<RunJobResult | null>(
    terminal,
    { warnings, isRemote: tracker !== null },
    (watcher, interrupted) => runOnBackend(tracker, { spec, options, watcher, interrupted }),
  );
  if (result === undefined) terminal.print("Killed.\n");
  if (!result) return signalExitCode ?? 0;

  const reportCode = writeReport ? await writeReport(result) : 0;
  const code = printJobSummary(spec, result, terminal, Boolean(flags.local)) || reportCode;
  // A job that succeeded in spite of a signal has its whole output. A command, however, may exit with 0 on a signal.
  if (code === 0 && !traitsOf(spec).clientMirrorsProgram) return 0;
  return signalExitCode ?? code;
}

/**
 * Checks the report's path before the job starts, and returns a function that writes the report. That function returns
 * an exit code and never throws, so that the job's summary is printed even if the report fails.
 */
async function prepareReport(path: string, { detach }: RunJobFlags, terminal: Terminal) {
  if (detach)
    throw badOptionError(
      "--report needs the job's end, which --detach does not wait for.",
      "Write it later, with `howdah job report JOB FILE`.",
    );
  const { checkReportPath, writeReportFile } = await import("../client/html-report.ts");
  await checkReportPath(path);
  return async (jobResult: RunJobResult): Promise<number> => {
    try {
      await writeReportFile(path, await jobResult.loadSnapshots());
      terminal.print(`Report: ${escapeControls(resolve(path))}\n`);
      return 0;
    } catch (error) {
      terminal.warn(`The report could not be written. ${toFailure(error).message}`);
      return 1;
    }
  };
}
