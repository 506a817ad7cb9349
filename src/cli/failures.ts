// What went wrong, where, and what to do next.

import type { JobDetails } from "../protocol/api.ts";
import { toFailure, type ErrorCode, type Failure } from "../model/errors.ts";
import { Redactor } from "../model/secrets/redactor.ts";
import { isReplayable } from "../model/rerun.ts";
import { plural } from "../util/text.ts";
import { oneLine, type Terminal } from "./terminal.ts";

const MAX_SHOWN = 5;

export type Hints = Partial<Record<ErrorCode, string>>;

export function formatFailure(
  failure: Failure,
  terminal: Terminal,
  details: string[] = [],
  hints: Hints = {},
): string {
  const message = failure.code === "INTERNAL" ? failure.message : oneLine(failure.message);
  const lines = [`${terminal.paint("red", "Error:")} ${message} ${terminal.paint("dim", `[${failure.code}]`)}`];
  for (const frame of failure.stack?.split("\n").filter(Boolean) ?? []) lines.push(`    ${oneLine(frame)}`);
  for (const detail of details) lines.push(`  ${oneLine(detail)}`);
  if (failure.stderr) {
    lines.push("  The end of its stderr:");
    for (const line of failure.stderr.split("\n"))
      lines.push(`    ${terminal.paint("dim", "|")} ${line.split("\t").map(oneLine).join("\t")}`);
  }
  for (const advice of [failure.remedy, hints[failure.code]]) if (advice) lines.push(`  ${oneLine(advice)}`);
  return `${lines.join("\n")}\n`;
}

/** For what a command threw, which may quote the words or the variables that the command was given. */
export function formatError(error: unknown, terminal: Terminal): string {
  // The values of these two options are an idempotency key and a path.
  const words = process.argv.slice(2).filter((word) => !/^--(ca-)?key(=|$)/.test(word));
  const redactor = new Redactor({
    command: ["howdah", ...words],
    environment: process.env as Record<string, string>,
  });
  return formatFailure(redactor.failure(toFailure(error)), terminal);
}

/** Each kind of failure is told once, however many attempts met it. */
export function printFailures(
  result: Pick<JobDetails, "state" | "failures">,
  terminal: Terminal,
  { hints = {}, stderrWasShown = false, flag = "" }: { hints?: Hints; stderrWasShown?: boolean; flag?: string },
): void {
  const causes = result.failures;
  for (const { failure, kind, where, attempt, attempts, abandonedTasks } of causes.slice(0, MAX_SHOWN)) {
    if (result.state === "SUCCEEDED") {
      const sequel =
        abandonedTasks > 0
          ? `and the output lacks ${plural(abandonedTasks, "task")}, as the job allows`
          : "and a retry succeeded";
      terminal.warn(
        `${plural(attempts, "attempt")} failed, ${sequel}. In ${where || "a step"}: ${failure.message}`,
      );
    } else {
      const details = where ? [`In ${where}.`] : [];
      if (attempts > 1) details.push(`${plural(attempts, "attempt")} failed this way.`);
      const isRepeat = stderrWasShown && failure.code !== "RUNNER_DIED";
      terminal.print(formatFailure(isRepeat ? { ...failure, stderr: "" } : failure, terminal, details, hints));
      if (isReplayable({ kind, failure }))
        terminal.print(`  To run it again here: howdah job replay${flag} ${attempt}\n`);
    }
  }
  if (causes.length > MAX_SHOWN)
    terminal.print(`There were ${plural(causes.length - MAX_SHOWN, "more kind")} of failure.\n`);
}
