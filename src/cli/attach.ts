// A job with a terminal attached: its signals, its progress and its stdout.

import { constants } from "node:os";
import { resolve } from "node:path";
import type { RunJobContext, RunJobResult, JobWatcher } from "../client/run-job/context.ts";
import { chooseTracker, runOnBackend } from "../client/run-job/run-job.ts";
import { badOptionError, systemErrorCode, toFailure, withErrorPath } from "../model/errors.ts";
import { MAX_SLOTS } from "../model/limits.ts";
import type { JobSpec } from "../model/spec.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { arrayIndexesOf } from "../model/spec-queries.ts";
import type { TrackerAccess } from "../system/env-file.ts";
import { showProgress, showStartupStatus } from "./output/progress.ts";
import { printJobSummary } from "./output/job-summary.ts";
import { escapeControls, type Terminal } from "./output/terminal.ts";
import { parseIntegerOption } from "./options/value-parsers.ts";

export type RunJobFlags = Omit<RunJobContext["options"], "slots"> & { slots?: string };

/** Runs a job and tells how it ended. Returns the exit code. Its first line says where it runs, so `warnings` wait for that. */
export async function runAttached(
  spec: JobSpec,
  { scratch, slots, ...flags }: RunJobFlags,
  terminal: Terminal,
  warnings: string[] = [],
): Promise<number> {
  if (scratch === "")
    throw badOptionError("The option --scratch has no value.", "Check for a variable that is not set.");
  const options = {
    ...flags,
    scratch: scratch && resolve(scratch),
    slots: slots === undefined ? undefined : parseIntegerOption("--slots", slots, 1, MAX_SLOTS),
  };
  const tracker = chooseTracker(spec, options);
  const report = flags.report === undefined ? null : await prepareReport(flags.report, flags, terminal);
  const { result, signalExitCode } = await withTerminalAttached<RunJobResult | null>(
    terminal,
    { warnings, isRemote: tracker !== null },
    (watcher, interrupted) => runOnBackend(tracker, { spec, options, watcher, interrupted }),
  );
  const reportCode = result && report ? await report(result, tracker) : 0;
  if (result === undefined) terminal.print("Killed.\n");
  const code = result ? printJobSummary(spec, result, terminal, Boolean(flags.local)) || reportCode : 0;
  return code === 0 && result && !traitsOf(spec).clientMirrorsProgram ? 0 : (signalExitCode ?? code);
}

/** Returns a function that writes it, and gives an exit code. How the job ended is told either way. */
async function prepareReport(path: string, { detach }: RunJobFlags, terminal: Terminal) {
  if (detach)
    throw badOptionError(
      "--report needs the job's end, which --detach does not wait for.",
      "Write it later, with `howdah job report JOB FILE`.",
    );
  const { checkReportPath, writeClusterJobReport, writeReportFile } = await import("../client/html-report.ts");
  await checkReportPath(path);
  return async (jobResult: RunJobResult, tracker: TrackerAccess | null): Promise<number> => {
    try {
      if (tracker) await writeClusterJobReport(path, tracker, jobResult.job.id);
      else {
        const { buildLocalSnapshot } = await import("../local/job-snapshot.ts");
        const { job, steps, records = [] } = jobResult;
        const recordOf = (id: string) => records.find((record) => record.job.id === id);
        await writeReportFile(
          path,
          [job, ...steps].map((details) => buildLocalSnapshot(details, recordOf(details.id))),
        );
      }
      terminal.print(`Report: ${escapeControls(resolve(path))}\n`);
      return 0;
    } catch (error) {
      terminal.warn(`The report could not be written. ${toFailure(error).message}`);
      return 1;
    }
  };
}

/** There is no result if a signal stopped the work before it had one. */
export async function withTerminalAttached<T>(
  terminal: Terminal,
  { warnings, isRemote }: { warnings: string[]; isRemote: boolean },
  work: (watcher: JobWatcher, interrupted: AbortSignal) => Promise<T>,
): Promise<{ result?: T; signalExitCode: number | undefined }> {
  const interruption = new AbortController();
  let signalExitCode: number | undefined;
  const interrupt = (signal: NodeJS.Signals) => {
    // A tracker may be out of reach for any length of time, so a second signal gives it up.
    if (isRemote && signalExitCode !== undefined) process.exit(signalExitCode);
    signalExitCode ??= 128 + constants.signals[signal];
    interruption.abort();
  };
  // A hang-up is a lost connection, which a cluster's job outlives.
  const signals = isRemote
    ? (["SIGINT", "SIGTERM"] as const)
    : (["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const);
  for (const signal of signals) process.on(signal, interrupt);

  let outputError: unknown;
  const watcher: JobWatcher = {
    info(line) {
      terminal.print(`${escapeControls(line)}\n`);
      for (const warning of warnings.splice(0)) terminal.warn(warning);
    },
    // Only for people: scripts may read what a job prints.
    submitted({ trackingUrl }) {
      if (trackingUrl && terminal.isInteractive) terminal.print(`Its page: ${trackingUrl}\n`);
    },
    warn: terminal.warn,
    stderr: (bytes) => terminal.forwardStderr(bytes),
    stdout: (bytes) =>
      new Promise((done) => {
        if (outputError) return done();
        if (process.stdout.listenerCount("error") === 0) process.stdout.on("error", () => {}); // Each write hears of it too.
        if (process.stdout.isTTY) terminal.prepareForRawOutput(bytes);
        process.stdout.write(bytes, (error) => {
          outputError = error;
          if (error) interruption.abort();
          done();
        });
      }),
    showProgress(spec, status) {
      if (!traitsOf(spec).clientMirrorsProgram) return showProgress(terminal, "map", status);
      // A live line would be drawn over output that goes to the same terminal.
      return arrayIndexesOf(spec) && terminal.isInteractive && !process.stdout.isTTY
        ? showProgress(terminal, "tasks", status)
        : showStartupStatus(terminal, status);
    },
  };
  try {
    const result = await work(watcher, interruption.signal);
    // A reader such as `head` may leave early, and that needs no message.
    if (outputError && systemErrorCode(outputError) !== "EPIPE")
      throw withErrorPath(outputError, "the standard output");
    ignoreLateSignal(signals);
    return { result, signalExitCode };
  } catch (error) {
    if (signalExitCode === undefined || (error as Error).name !== "AbortError") throw error;
    return { signalExitCode };
  } finally {
    for (const signal of signals) process.off(signal, interrupt);
  }
}

/** A signal that comes after the job's end must not turn its exit code into a failure. A second one still does. */
function ignoreLateSignal(signals: readonly NodeJS.Signals[]): void {
  for (const signal of signals) process.once(signal, () => {});
  // Node's own way out drops the listeners some milliseconds before the process ends.
  process.once("exit", () => process.exit());
}
