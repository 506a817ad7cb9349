// Attaches the terminal to a running job: signals go to the job, and its progress and its stdout come back.

import { constants } from "node:os";
import type { JobWatcher } from "../client/backend/context.ts";
import { systemErrorCode, withErrorPath } from "../model/errors.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { arrayIndexesOf } from "../model/spec-queries.ts";
import { showProgress, showStartupStatus } from "./progress.ts";
import { escapeControls, type Terminal } from "./terminal.ts";

const REMOTE_JOB_SIGNALS = ["SIGINT", "SIGTERM"] as const;
/** The signals that stop a local job. A cluster's job outlives SIGHUP, a lost terminal, but a local job cannot. */
const LOCAL_JOB_SIGNALS = [...REMOTE_JOB_SIGNALS, "SIGHUP", "SIGQUIT"] as const;

/**
 * Runs `work` with a watcher that prints to the terminal. There is no `result` if a signal stopped the work before it
 * had one. `signalExitCode` is the shell's exit code for the first signal, if one came.
 */
export async function withTerminalAttached<T>(
  terminal: Terminal,
  { warnings, isRemote }: { warnings: string[]; isRemote: boolean },
  work: (watcher: JobWatcher, interrupted: AbortSignal) => Promise<T>,
): Promise<{ result?: T; signalExitCode: number | undefined }> {
  const interruption = new AbortController();
  let signalExitCode: number | undefined;
  const interrupt = (signal: NodeJS.Signals) => {
    // The tracker may be unreachable for any length of time, so a second signal exits without waiting for it.
    if (isRemote && signalExitCode !== undefined) process.exit(signalExitCode);
    signalExitCode ??= 128 + constants.signals[signal];
    interruption.abort();
  };
  const signals = isRemote ? REMOTE_JOB_SIGNALS : LOCAL_JOB_SIGNALS;
  for (const signal of signals) process.on(signal, interrupt);

  let outputError: unknown;
  const watcher: JobWatcher = {
    info(line) {
      terminal.print(`${escapeControls(line)}\n`);
      for (const warning of warnings.splice(0)) terminal.warn(warning);
    },
    // The link is printed only on a terminal, because scripts may parse a job's stderr.
    submitted({ trackingUrl }) {
      if (trackingUrl && terminal.isInteractive) terminal.print(`Its page: ${trackingUrl}\n`);
    },
    warn: terminal.warn,
    stderr: (bytes) => terminal.forwardStderr(bytes),
    stdout: (bytes) =>
      new Promise((done) => {
        if (outputError) return done();
        // The callback of each write gets the error, so the event only needs a listener to keep Node from exiting.
        if (process.stdout.listenerCount("error") === 0) process.stdout.on("error", () => {});
        if (process.stdout.isTTY) terminal.prepareForRawOutput(bytes);
        process.stdout.write(bytes, (error) => {
          outputError = error;
          if (error) interruption.abort();
          done();
        });
      }),
    showProgress(spec, status) {
      if (!traitsOf(spec).clientMirrorsProgram) return showProgress(terminal, "map", status);
      // A progress line would be drawn over the tasks' stdout if that went to the same terminal.
      return arrayIndexesOf(spec) && terminal.isInteractive && !process.stdout.isTTY
        ? showProgress(terminal, "tasks", status)
        : showStartupStatus(terminal, status);
    },
  };
  try {
    const result = await work(watcher, interruption.signal);
    // A reader such as `head` may close the pipe early, and that needs no message.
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

/** Ignores each signal once after the job's end, so that a late signal does not turn its exit code into a failure. */
function ignoreLateSignal(signals: readonly NodeJS.Signals[]): void {
  for (const signal of signals) process.once(signal, () => {});
  // Node's normal shutdown removes the listeners some milliseconds before the process ends, so it is skipped.
  process.once("exit", () => process.exit());
}
