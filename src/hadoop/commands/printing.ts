import { escapeControls } from "../../cli/output/terminal.ts";

/** Returns the exit code of success, for a command that has no more to do. */
export function printLines(...lines: string[]): number {
  process.stdout.write(lines.map((line) => `${line}\n`).join(""));
  return 0;
}

/** Hadoop's tools say on stdout what they could not do. */
export function printFailure(line: string): number {
  printLines(line);
  return 255;
}

/** Cells are right-aligned with tabs between, and `columns` gives each heading its width and its cell. */
export function formatHadoopTable<T>(
  items: T[],
  columns: Record<string, [width: number, cell: (item: T) => string | number]>,
): string {
  const all = Object.values(columns);
  const rows = [
    Object.keys(columns),
    ...items.map((item) => all.map(([, cell]) => escapeControls(String(cell(item))))),
  ];
  return rows.map((row) => row.map((cell, index) => cell.padStart(all[index]![0])).join("\t")).join("\n");
}
