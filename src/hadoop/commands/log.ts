// Hadoop's log lines, which mrjob and many scripts parse.

import type { Failure } from "../../model/errors.ts";
import { formatLocalTime } from "../../util/text.ts";
import { oneLine } from "../../cli/terminal.ts";

/** What readers of such a log take for the start of a record: a level, a logger and a colon. */
const LIKE_A_RECORD = /\s[A-Z]+\s.*: /;

export function log(level: "INFO" | "WARN" | "ERROR", logger: string, message: string, more: string[] = []): void {
  const now = new Date();
  const time = `${formatLocalTime(now.getTime())},${String(now.getMilliseconds()).padStart(3, "0")}`;
  const head = `${time} ${level} ${logger}: ${oneLine(message)}`;
  process.stderr.write(`${[head, ...more].join("\n")}\n`);
}

/** Lines to follow a record. A program's own log lines among them must not end it, so they get a tab after each colon. */
export function continuation(lines: string[]): string[] {
  return lines
    .map((line) => line.replace(/\r$/, "").split("\t").map(oneLine).join("\t"))
    .map((line) => (LIKE_A_RECORD.test(line) ? line.replaceAll(": ", ":\t") : line));
}

export function describeFailure({ message, code, stderr }: Failure): string[] {
  return continuation([`Error: ${oneLine(message)} [${code}]`, ...(stderr ? stderr.split("\n") : [])]);
}
