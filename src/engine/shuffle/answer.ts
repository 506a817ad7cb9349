// What a worker sends a reduce: for each map, its index entry and then its segment. It is kept as it came.

import { closeSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { finished } from "node:stream/promises";
import type { AttemptId } from "../../model/ids.ts";
import { KiB, MiB } from "../../model/limits.ts";
import type { RemoteOutputs } from "../../model/work.ts";
import { createFile, writeFully, type OpenFile } from "../../storage/local-files.ts";
import { ENTRY_BYTES, readEntry, type IndexEntry } from "../../storage/run-index.ts";
import type { Reporter } from "../reporter.ts";
import {
  damaged,
  openRun,
  readExactly,
  segmentOf,
  type Holder,
  type Segment,
  type SegmentBytes,
} from "./run-file.ts";
import type { RunFolder } from "./run-folder.ts";

const MAX_HELD_BYTES = 4 * MiB;
/** TLS hands over 16 KiB at a time, and a write or a promise for each of those would cost more than decrypting it. */
const WRITE_BYTES = 512 * KiB;

export type Answer = { held: Buffer } | { path: string };

/** A small one stays in memory, while `hold` has room. */
export async function receiveAnswer(
  response: IncomingMessage,
  { runs, reporter, hold }: { runs: RunFolder; reporter: Reporter; hold: Holder },
): Promise<Answer> {
  let file = undefined as OpenFile | undefined;
  let [pieces, length] = [[] as Buffer[], 0];
  const write = () => {
    writeFully((file ??= createFile(runs.reserve())), Buffer.concat(pieces, length));
    runs.grow(file.path, length);
    [pieces, length] = [[], 0];
    return { path: file.path };
  };
  response.on("data", (piece: Buffer) => {
    pieces.push(piece);
    reporter.touch();
    try {
      if ((length += piece.length) >= (file ? WRITE_BYTES : MAX_HELD_BYTES)) write();
    } catch (error) {
      response.destroy(error as Error);
    }
  });
  try {
    await finished(response);
    const held = !file && hold(length);
    if (!held) return write();
    pieces.reduce((at, piece) => at + piece.copy(held, at), 0);
    return { held };
  } catch (error) {
    if (file) runs.remove(file);
    throw error;
  } finally {
    if (file) closeSync(file.fd);
  }
}

/** Of a segment that is larger than `upToBytes`, the answer has only the entry. */
export function segmentsIn(
  answer: Answer,
  { worker, maps }: RemoteOutputs,
  upToBytes: number,
  openRemote: (map: AttemptId, entry: IndexEntry) => SegmentBytes,
): Segment[] {
  const fd = "path" in answer ? openRun(answer) : null;
  let position = 0;
  const next = (length: number) =>
    "held" in answer ? answer.held.subarray(position, position + length) : undefined;
  try {
    return maps.map((map) => {
      const original = { path: `${map} on the worker ${worker}`, map };
      const file = "path" in answer ? { path: answer.path, map } : original;
      const entryBytes = next(ENTRY_BYTES) ?? readExactly(file, fd!, Buffer.allocUnsafe(ENTRY_BYTES), position);
      const entry = entryBytes.length === ENTRY_BYTES && readEntry(entryBytes);
      if (!entry) throw damaged(original, "it is gone, or its index is wrong");
      position += ENTRY_BYTES;
      if (entry.bytes > upToBytes)
        return { ...segmentOf(original, entry), openRemote: () => openRemote(map, entry) };
      const segment = Object.assign(segmentOf(file, entry), { offset: position, held: next(entry.bytes) });
      if (segment.held && segment.held.length < entry.bytes) throw damaged(original, "it is cut short");
      position += entry.bytes;
      return segment;
    });
  } finally {
    if (fd !== null) closeSync(fd);
  }
}
