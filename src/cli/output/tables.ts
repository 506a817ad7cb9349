import { escapeControls } from "../../terminal/terminal.ts";
import { formatLocalTime } from "../../util/text.ts";

/** The heading of each column, with the function that gives an item's cell. An empty cell is shown as a dash. */
type Columns<T> = Record<string, (item: T) => string | number | null>;

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

export function printTableOrJson<T>(items: T[], { json }: { json?: boolean }, columns: Columns<T>): void {
  if (json) return printJson(items);
  const headings = Object.keys(columns);
  const cellsOf = (item: T) =>
    Object.values(columns).map((cell) => escapeControls(String(cell(item) ?? "")) || "-");
  const rows = [headings, ...items.map(cellsOf)];
  const widths = headings.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]!.length), 0));
  const lines = rows.map((row) => {
    const cells = row.map((cell, column) => cell.padEnd(widths[column]!));
    return cells.join("  ").trimEnd();
  });
  process.stdout.write(`${lines.join("\n")}\n`);
}

export const formatIsoAsLocalTime = (iso: string | null): string | null => iso && formatLocalTime(Date.parse(iso));
