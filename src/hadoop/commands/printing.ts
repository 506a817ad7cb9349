// The stdout of Hadoop's tools.

import { escapeControls } from "../../terminal/terminal.ts";

/** Hadoop's tools exit with -1 when they cannot do what was asked. */
export const ERROR_EXIT_CODE = 255;

/** Returns the exit code 0, so that a command can end with this call. */
export function printLines(...lines: string[]): number {
  process.stdout.write(lines.map((line) => `${line}\n`).join(""));
  return 0;
}

/** Prints what a command could not do to stdout, as Hadoop's tools do. Returns the exit code. */
export function printFailure(line: string): number {
  printLines(line);
  return ERROR_EXIT_CODE;
}

/** Cells are right-aligned, with tabs between them. `columns` gives the width and the cell for each heading. */
export function formatHadoopTable<T>(
  items: T[],
  columns: Record<string, [width: number, cell: (item: T) => string | number]>,
): string {
  const layout = Object.entries(columns);
  const headings = layout.map(([heading, [width]]) => heading.padStart(width));
  const rows = items.map((item) =>
    layout.map(([, [width, cell]]) => escapeControls(String(cell(item))).padStart(width)),
  );
  return [headings, ...rows].map((cells) => cells.join("\t")).join("\n");
}
