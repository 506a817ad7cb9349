// Hadoop's log lines, which mrjob and many scripts parse.

import type { Failure } from "../../model/errors.ts";
import { formatLocalTime } from "../../util/text.ts";
import { escapeControls } from "../../cli/output/terminal.ts";

/** What readers of such a log take for the start of a record: a level, a logger and a colon. */
const LOG_RECORD_START = /\s[A-Z]+\s.*: /;

export function logAsHadoop(
  level: "INFO" | "WARN" | "ERROR",
  logger: string,
  message: string,
  continuationLines: string[] = [],
): void {
  const now = new Date();
  const time = `${formatLocalTime(now.getTime())},${String(now.getMilliseconds()).padStart(3, "0")}`;
  const head = `${time} ${level} ${logger}: ${escapeControls(message)}`;
  process.stderr.write(`${[head, ...continuationLines].join("\n")}\n`);
}

/** Lines to follow a record. A program's own log lines among them must not end it, so they get a tab after each colon. */
export function toContinuationLines(lines: string[]): string[] {
  return lines
    .map((line) => line.replace(/\r$/, "").split("\t").map(escapeControls).join("\t"))
    .map((line) => (LOG_RECORD_START.test(line) ? line.replaceAll(": ", ":\t") : line));
}

export function formatFailureLines({ message, code, stderr }: Failure): string[] {
  return toContinuationLines([
    `Error: ${escapeControls(message)} [${code}]`,
    ...(stderr ? stderr.split("\n") : []),
  ]);
}
