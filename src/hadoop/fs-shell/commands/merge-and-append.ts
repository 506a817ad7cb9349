// The commands that join files.

import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import {
  readPathChunks,
  isLinkOrDevice,
  withSpooledContent,
  writeFileAtomically,
  type ByteChunks,
} from "../file-io.ts";
import type { ShellPath } from "../shell-path.ts";
import { PathError } from "../path-error.ts";
import type { FsShellSession } from "../session.ts";
import { isSamePath } from "../copy-targets.ts";
import type { CommandArguments } from "../command-table.ts";

const NEWLINE = Buffer.from("\n");

export async function getmerge(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const target = await session.expandOnePath(operands.pop()!, { isLocal: true });
  if (target.isFolder) throw new PathError(target, "Is a directory");
  const files: ShellPath[] = [];
  await session.forEachPath(await session.expandOperands(operands), async (item) => {
    const all = item.isFolder
      ? (await item.allChildren()).filter(({ isTemporaryCopy, isChecksum }) => !isTemporaryCopy && !isChecksum)
      : [item];
    await session.forEachPath(all, (each) => {
      if (!each.isFolder) files.push(each);
    });
  });
  if (session.exitCode !== 0) return;
  if (isLinkOrDevice(target) && files.some((file) => isSamePath(file, target)))
    throw new PathError(target, "Is one of the sources");
  async function* merged(): ByteChunks {
    for (const file of files.filter(({ size }) => size > 0 || !options.has("skip-empty-file"))) {
      yield* readPathChunks(file);
      if (options.has("nl")) yield NEWLINE;
    }
  }
  await target.store.makeFolder((await target.parent()).location);
  await writeFileAtomically(target, merged());
}

export async function appendToFile(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  const target = await session.expandOnePath(operands.pop()!);
  if (target.isFolder) throw new PathError(target, "Is a directory");
  const sources: ByteChunks[] = [];
  if (operands.join("\0") === "-") sources.push(process.stdin);
  else {
    await session.forEachPath(await session.expandOperands(operands, { isLocal: true }), (item) => {
      if (item.isFolder) throw new PathError(item, "Is a directory");
      sources.push(readPathChunks(item));
    });
  }
  if (session.exitCode !== 0) return;
  async function* joined(parts: ByteChunks[]): ByteChunks {
    for (const part of parts) yield* part;
  }
  if (!target.isLocal)
    return withSpooledContent(joined(sources), (content) => target.store.append!(target.location, content));
  await target.store.makeFolder((await target.parent()).location);
  await pipeline(joined(sources), createWriteStream(target.location, { flags: "a", flush: true }));
}
