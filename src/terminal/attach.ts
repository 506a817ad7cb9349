// Attaches the terminal to a running job: signals go to the job, and its progress and its stdout come back.

import { constants } from "node:os";
import type { JobWatcher } from "../client/backend/context.ts";
import { systemErrorCode, withErrorPath } from "../model/errors.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { arrayIndexesOf } from "../model/spec-queries.ts";
import { showProgress, showStartupStatus } from "./progress.ts";
import { escapeControls, type Terminal } from "./terminal.ts";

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
