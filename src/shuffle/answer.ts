// What a worker sends a reduce: for each map, its index entry and then its segment. It is kept as it came.

import { closeSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { finished } from "node:stream/promises";
import type { AttemptId } from "../model/ids.ts";
import { KiB, MiB } from "../model/limits.ts";
import type { RemoteOutputs } from "../model/work.ts";
import { createFile, writeFully, type OpenFile } from "../storage/local-files.ts";
import { ENTRY_BYTES, readEntry, type IndexEntry } from "../storage/run-index.ts";
import type { Reporter } from "../runner/reporter.ts";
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

/** A small one stays in memory, while the holder has room. */
export async function receiveAnswer(
  response: IncomingMessage,
  { runs, reporter, holder }: { runs: RunFolder; reporter: Reporter; holder: Holder },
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
    const held = !file && holder.take(length);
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
  const [held, path] = "held" in answer ? [answer.held, null] : [null, answer.path];
  const [fd, segments] = [path === null ? null : openRun({ path }), [] as Segment[]];
  let position = 0;
  try {
    for (const map of maps) {
      const original = { path: `${map} on the worker ${worker}`, map };
      const file = path === null ? original : { path, map };
      const entryBytes =
        held?.subarray(position, position + ENTRY_BYTES) ??
        readExactly(file, fd!, Buffer.allocUnsafe(ENTRY_BYTES), position);
      const entry = entryBytes.length === ENTRY_BYTES && readEntry(entryBytes);
      if (!entry) throw damaged(original, "it is gone, or its index is wrong");
      position += ENTRY_BYTES;
      if (entry.bytes > upToBytes) {
        segments.push({ ...segmentOf(original, entry), openRemote: openRemote.bind(null, map, entry) });
        continue;
      }
      const segment = segmentOf(file, entry);
      segment.offset = position;
      segment.held = held?.subarray(position, position + entry.bytes);
      if (held && position + entry.bytes > held.length) throw damaged(original, "it is cut short");
      position += entry.bytes;
      segments.push(segment);
    }
    return segments;
  } finally {
    if (fd !== null) closeSync(fd);
  }
}
