// The commands that print files.

import { setTimeout as sleep } from "node:timers/promises";
import { KiB } from "../../model/limits.ts";
import { bytesOf } from "./bytes.ts";
import type { Item } from "./item.ts";
import type { Session } from "./session.ts";
import { UsageError, type Call } from "./usage.ts";

const FOLLOW_MS = 5000;

async function printPart(session: Session, item: Item, start?: number, end?: number): Promise<void> {
  for await (const chunk of bytesOf(item, start, end)) await session.write(chunk);
}

export async function cat(session: Session, { operands }: Call): Promise<void> {
  await session.each(await session.matchAll(operands), (item) => printPart(session, item));
}

export async function text(session: Session, { operands }: Call): Promise<void> {
  const { writeAsText } = await import("../../formats/input/stored-text.ts");
  await session.each(await session.matchAll(operands), (item) => writeAsText(item.store, item.file, session.write));
}

export async function head(session: Session, { operands }: Call): Promise<void> {
  await session.each([await session.matchOne(operands[0]!)], (item) => printPart(session, item, 0, KiB));
}

export async function tail(session: Session, { options, operands }: Call): Promise<void> {
  const pauseMs = Number(options.get("s") ?? FOLLOW_MS);
  if (!(pauseMs > 0)) throw new UsageError("-s takes a number of milliseconds");
  await session.each([await session.matchOne(operands[0]!)], async (first) => {
    for (let [item, start] = [first, Math.max(first.file.size - KiB, 0)]; ; item = await item.at(item.location)) {
      await printPart(session, item, start);
      if (!options.has("f")) return;
      start = item.size;
      await sleep(pauseMs);
    }
  });
}
