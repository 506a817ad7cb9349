// -du, -count and -df.

import { statfsSync } from "node:fs";
import { replicationOf, formatHadoopSize } from "../file-attributes.ts";
import type { ShellPath } from "../shell-path.ts";
import { PathError } from "../path-error.ts";
import { orCurrentFolder } from "./list-and-stat.ts";
import type { FsShellSession } from "../session.ts";
import type { CommandArguments } from "../command-table.ts";

async function computeContentSummary(session: FsShellSession, item: ShellPath) {
  const total = { folders: 0, files: 0, bytes: 0, storedBytes: 0 };
  await session.forEachRecursively([item], (each) => {
    total[each.isFolder ? "folders" : "files"]++;
    total.bytes += each.size;
    total.storedBytes += each.size * replicationOf(each);
  });
  return total;
}

/** Prints columns two spaces apart. The last column is not padded, unless it is right-aligned. */
async function printTable(
  session: FsShellSession,
  rows: string[][],
  isRightAligned: (column: number) => boolean,
): Promise<void> {
  const widths =
    rows[0]?.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]!.length), 0)) ?? [];
  for (const row of rows) {
    const cells = row.map((cell, column) => {
      if (isRightAligned(column)) return cell.padStart(widths[column]!);
      return column === row.length - 1 ? cell : cell.padEnd(widths[column]!);
    });
    await session.print(cells.join("  "));
  }
}

export async function du(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const rows = options.has("v") ? [["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"]] : [];
  await session.forEachPath(await session.expandOperands(orCurrentFolder(operands)), async (item) => {
    for (const each of item.isFolder && !options.has("s") ? await item.children() : [item]) {
      const { bytes, storedBytes } = await computeContentSummary(session, each);
      rows.push([
        formatHadoopSize(bytes, options.has("h")),
        formatHadoopSize(storedBytes, options.has("h")),
        each.displayPath,
      ]);
    }
  });
  await printTable(session, rows, () => false);
}

export async function count(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const printRow = (quotas: string[], counts: string[], path: string) => {
    const quotaCells = quotas.map((cell, index) => cell.padStart(index === 0 ? 12 : 15));
    const countCells = counts.map((cell, index) => cell.padStart(index === 2 ? 18 : 12));
    const cells: string[] = [];
    if (options.has("q") || options.has("u")) cells.push(...quotaCells);
    if (!options.has("u")) cells.push(...countCells);
    return session.print([...cells, path].join(" "));
  };
  if (options.has("v"))
    await printRow(
      ["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"],
      ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"],
      "PATHNAME",
    );
  await session.forEachPath(await session.expandOperands(orCurrentFolder(operands)), async (item) => {
    const { folders, files, bytes } = await computeContentSummary(session, item);
    const counts = [folders, files, bytes].map((number) => formatHadoopSize(number, options.has("h")));
    await printRow(["none", "inf", "none", "inf"], counts, item.displayPath);
  });
}

export async function df(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const rows = [["Filesystem", "Size", "Used", "Available", "Use%"]];
  await session.forEachPath(await session.expandOperands(operands.length > 0 ? operands : ["/"]), (item) => {
    if (!item.isLocal) throw new PathError(item, "Howdah knows the size only of local and mounted disks");
    const { bsize, blocks, bfree, bavail } = statfsSync(item.location);
    const sizes = [blocks, blocks - bfree, bavail].map((number) =>
      formatHadoopSize(number * bsize, options.has("h")),
    );
    rows.push([
      `file://${item.style.root || "/"}`,
      ...sizes,
      `${Math.round((100 * (blocks - bfree)) / (blocks || 1))}%`,
    ]);
  });
  if (rows.length > 1) await printTable(session, rows, (column) => column > 0);
}
