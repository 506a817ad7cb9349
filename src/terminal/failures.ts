// Formats a failure: what went wrong, where, and what to do next.

import type { JobDetails } from "../model/job-status.ts";
import { toFailure, type ErrorCode, type Failure } from "../model/errors.ts";
import { Redactor } from "../model/secrets/redactor.ts";
import { isReplayable } from "../model/resubmission/rerun.ts";
import { formatPlural } from "../util/text.ts";
import { escapeControls, type Terminal } from "./terminal.ts";

const MAX_FAILURES_SHOWN = 5;

/** Further advice for an error code, which is printed after the failure's own remedy. */
export type ErrorHints = Partial<Record<ErrorCode, string>>;

export function formatFailure(
  failure: Failure,
  terminal: Terminal,
  details: string[] = [],
  hints: ErrorHints = {},
): string {
  const message = failure.code === "INTERNAL" ? failure.message : escapeControls(failure.message);
  const lines = [
    `${terminal.colorize("red", "Error:")} ${message} ${terminal.colorize("dim", `[${failure.code}]`)}`,
  ];
  for (const frame of failure.stack?.split("\n").filter(Boolean) ?? []) lines.push(`    ${escapeControls(frame)}`);
  for (const detail of details) lines.push(`  ${escapeControls(detail)}`);
  if (failure.stderr) {
    lines.push("  The end of its stderr:");
    for (const line of failure.stderr.split("\n"))
      lines.push(`    ${terminal.colorize("dim", "|")} ${line.split("\t").map(escapeControls).join("\t")}`);
  }
  for (const advice of [failure.remedy, hints[failure.code]]) if (advice) lines.push(`  ${escapeControls(advice)}`);
  return `${lines.join("\n")}\n`;
}

/** Drops the stderr that was shown while the task ran. RUNNER_DIED holds the runner's stderr, which was not shown. */
export const withoutShownStderr = (failure: Failure): Failure =>
  failure.code === "RUNNER_DIED" ? failure : { ...failure, stderr: "" };

/** Formats an error that a command threw. Secrets are redacted, since it may quote arguments or variables. */
export function formatCommandError(error: unknown, terminal: Terminal): string {
  // The values of --key and --ca-key are an idempotency key and a path, not secrets.
  const argv = process.argv.slice(2).filter((word) => !/^--(ca-)?key(=|$)/.test(word));
  const redactor = new Redactor({
    command: ["howdah", ...argv],
    environment: process.env as Record<string, string>,
  });
  return formatFailure(redactor.redactFailure(toFailure(error)), terminal);
}

/** Prints each kind of failure once, however many attempts had it. */
export function printFailures(
  result: Pick<JobDetails, "kind" | "state" | "failures">,
  terminal: Terminal,
  {
    hints = {},
    stderrWasShown = false,
    localFlag = "",
  }: { hints?: ErrorHints; stderrWasShown?: boolean; localFlag?: string },
): void {
  const causes = result.failures;
  for (const { failure, kind, where, attempt, attempts, abandonedTasks } of causes.slice(0, MAX_FAILURES_SHOWN)) {
    if (result.state === "SUCCEEDED") {
      const consequence =
        abandonedTasks > 0
          ? `and the output lacks ${formatPlural(abandonedTasks, "task")}, as the job allows`
          : "and a retry succeeded";
      terminal.warn(
        `${formatPlural(attempts, "attempt")} failed, ${consequence}. ${where ? `In ${where}: ` : ""}${failure.message}`,
      );
    } else {
      const details = where ? [`In ${where}.`] : [];
      if (attempts > 1) details.push(`${formatPlural(attempts, "attempt")} failed this way.`);
      terminal.print(
        formatFailure(stderrWasShown ? withoutShownStderr(failure) : failure, terminal, details, hints),
      );
      if (isReplayable(result, { kind, failure }))
        terminal.print(`  To run it again here: howdah job replay${localFlag} ${attempt}\n`);
    }
  }
  if (causes.length > MAX_FAILURES_SHOWN)
    terminal.print(`There were ${formatPlural(causes.length - MAX_FAILURES_SHOWN, "more kind")} of failure.\n`);
}
