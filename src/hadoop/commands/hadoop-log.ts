// Hadoop's log lines, which mrjob and many scripts parse.

import type { Failure } from "../../model/errors.ts";
import { formatLocalTime } from "../../util/text.ts";
import { escapeControls } from "../../terminal/terminal.ts";

/** Parsers of the log take a level, a logger and a colon for the start of a record. */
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

/**
 * Prepares lines to follow a record. A program's own log line among them would look like a new record, so it gets a
 * tab in place of the space after each colon.
 */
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
