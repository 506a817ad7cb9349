import { Option, type Command } from "commander";
import { connect, type Cluster, type ConnectOptions } from "../client/cluster/cluster.ts";
import { badOptionError } from "../model/errors.ts";
import { isJobId, type JobId } from "../model/ids.ts";
import { quoteExcerpt, formatLocalTime } from "../util/text.ts";
import { escapeControls, type Terminal } from "./output/terminal.ts";
import { parseIntegerOption } from "./options/value-parsers.ts";

/** Long enough for a restart. Someone who only asks a question would rather hear soon that the tracker is down. */
export const COMMAND_RETRY_TIMEOUT_MS = 5000;

/** Those that more than one file adds commands to. */
export type SharedCommandGroups = Record<"worker" | "tracker", Command>;

export interface JsonFlag {
  json?: boolean;
}

export const jsonOption = (): Option => new Option("--json", "print JSON");

export const limitOption = (): Option =>
  new Option("--limit <n>", "how many at most, or all")
    .default(100)
    .argParser((text) => (text === "all" ? Infinity : parseIntegerOption("--limit", text, 1)));

export function connectFromCli(terminal: Terminal, options: ConnectOptions = {}): Cluster {
  return connect({
    patienceMs: COMMAND_RETRY_TIMEOUT_MS,
    ...options,
    onDelay: (reason) => terminal.warn(`${reason} Trying again.`),
  });
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** `columns` gives each heading, and how to fill its cell. */
export function printTableOrJson<T>(
  items: T[],
  { json }: JsonFlag,
  columns: Record<string, (item: T) => string | number | null>,
): void {
  if (json) return printJson(items);
  const cellsOf = (item: T) =>
    Object.values(columns).map((cell) => escapeControls(String(cell(item) ?? "")) || "-");
  const rows = [Object.keys(columns), ...items.map(cellsOf)];
  const widths = rows[0]!.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]!.length), 0));
  const lines = rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]!))
      .join("  ")
      .trimEnd(),
  );
  process.stdout.write(`${lines.join("\n")}\n`);
}

export const formatIsoAsLocalTime = (iso: string | null): string | null => iso && formatLocalTime(Date.parse(iso));

export function parseJobIdArgument(text: string): JobId {
  if (isJobId(text)) return text;
  throw badOptionError(`${quoteExcerpt(text)} is not a job's id.`, "`howdah job list` shows them.");
}
