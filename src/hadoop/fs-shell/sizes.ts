// -du, -count and -df.

import { statfsSync } from "node:fs";
import { replicationOf, sizeText } from "./facts.ts";
import { PathError, type Item } from "./item.ts";
import { orHere } from "./listing.ts";
import type { Session } from "./session.ts";
import type { Call } from "./usage.ts";

async function summaryOf(session: Session, item: Item) {
  const total = { folders: 0, files: 0, bytes: 0, storedBytes: 0 };
  await session.eachBelow([item], (each) => {
    total[each.isFolder ? "folders" : "files"]++;
    total.bytes += each.size;
    total.storedBytes += each.size * replicationOf(each);
  });
  return total;
}

/** Two spaces apart. The last column is not filled out, unless it is right-aligned. */
async function printTable(
  session: Session,
  rows: string[][],
  isRightAligned: (column: number) => boolean,
): Promise<void> {
  const widths =
    rows[0]?.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]!.length), 0)) ?? [];
  for (const row of rows) {
    const cells = row.map((cell, column) =>
      isRightAligned(column)
        ? cell.padStart(widths[column]!)
        : column === row.length - 1
          ? cell
          : cell.padEnd(widths[column]!),
    );
    await session.print(cells.join("  "));
  }
}

export async function du(session: Session, { options, operands }: Call): Promise<void> {
  const rows = options.has("v") ? [["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"]] : [];
  await session.each(await session.matchAll(orHere(operands)), async (item) => {
    for (const each of item.isFolder && !options.has("s") ? await item.children() : [item]) {
      const { bytes, storedBytes } = await summaryOf(session, each);
      rows.push([sizeText(bytes, options.has("h")), sizeText(storedBytes, options.has("h")), each.shown]);
    }
  });
  await printTable(session, rows, () => false);
}

export async function count(session: Session, { options, operands }: Call): Promise<void> {
  const line = (quotas: string[], counts: string[], path: string) => {
    const cells = [
      ...(options.has("q") || options.has("u")
        ? quotas.map((cell, index) => cell.padStart(index === 0 ? 12 : 15))
        : []),
      ...(options.has("u") ? [] : counts.map((cell, index) => cell.padStart(index === 2 ? 18 : 12))),
    ];
    return session.print([...cells, path].join(" "));
  };
  if (options.has("v"))
    await line(
      ["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"],
      ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"],
      "PATHNAME",
    );
  await session.each(await session.matchAll(orHere(operands)), async (item) => {
    const { folders, files, bytes } = await summaryOf(session, item);
    const counts = [folders, files, bytes].map((number) => sizeText(number, options.has("h")));
    await line(["none", "inf", "none", "inf"], counts, item.shown);
  });
}

export async function df(session: Session, { options, operands }: Call): Promise<void> {
  const rows = [["Filesystem", "Size", "Used", "Available", "Use%"]];
  await session.each(await session.matchAll(operands.length > 0 ? operands : ["/"]), (item) => {
    if (!item.isLocal) throw new PathError(item, "Howdah knows the size only of local and mounted disks");
    const { bsize, blocks, bfree, bavail } = statfsSync(item.location);
    const sizes = [blocks, blocks - bfree, bavail].map((number) => sizeText(number * bsize, options.has("h")));
    rows.push([
      `file://${item.spelling.root || "/"}`,
      ...sizes,
      `${Math.round((100 * (blocks - bfree)) / (blocks || 1))}%`,
    ]);
  });
  if (rows.length > 1) await printTable(session, rows, (column) => column > 0);
}
