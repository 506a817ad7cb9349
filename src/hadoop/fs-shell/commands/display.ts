// The commands that print files.

import { setTimeout as sleep } from "node:timers/promises";
import { KiB } from "../../../model/limits.ts";
import { readPathChunks } from "../file-io.ts";
import type { ShellPath } from "../shell-path.ts";
import type { FsShellSession } from "../session.ts";
import { FsShellUsageError, type CommandArguments } from "../command-table.ts";

const FOLLOW_INTERVAL_MS = 5000;

async function printRange(session: FsShellSession, item: ShellPath, start?: number, end?: number): Promise<void> {
  for await (const chunk of readPathChunks(item, start, end)) await session.write(chunk);
}

export async function cat(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  await session.forEachPath(await session.expandOperands(operands), (item) => printRange(session, item));
}

export async function text(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  const { decodeFileAsText } = await import("../../../formats/input/decode-as-text.ts");
  await session.forEachPath(await session.expandOperands(operands), (item) =>
    decodeFileAsText(item.store, item.file, session.write),
  );
}

export async function head(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  await session.forEachPath([await session.expandOnePath(operands[0]!)], (item) =>
    printRange(session, item, 0, KiB),
  );
}

export async function tail(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const pauseMs = Number(options.get("s") ?? FOLLOW_INTERVAL_MS);
  if (!(pauseMs > 0)) throw new FsShellUsageError("-s takes a number of milliseconds");
  await session.forEachPath([await session.expandOnePath(operands[0]!)], async (first) => {
    let item = first;
    await printRange(session, item, Math.max(item.file.size - KiB, 0));
    if (!options.has("f")) return;
    for (;;) {
      const printedBytes = item.size;
      await sleep(pauseMs);
      item = await item.statPath(item.location);
      await printRange(session, item, printedBytes);
    }
  });
}
