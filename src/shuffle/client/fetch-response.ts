// What a worker sends a reduce: for each map, its index entry and then its segment. It is kept as it came.

import { closeSync } from "node:fs";
import { finished } from "node:stream/promises";
import type { AttemptId } from "../../model/ids.ts";
import { KiB, MiB } from "../../model/limits.ts";
import type { RemoteMapOutputs } from "../../model/attempts/task-work.ts";
import { createFile, writeFully, type OpenFile } from "../../storage/local-fs/file-operations.ts";
import { INDEX_ENTRY_BYTES, readIndexEntry, type RunIndexEntry } from "../run-index.ts";
import type { ShuffleReporter } from "../reporter.ts";
import {
  corruptRunError,
  openRunFile,
  readExactly,
  toSegment,
  type SegmentArena,
  type Segment,
  type SegmentStream,
} from "../run-file.ts";
import type { RunFolder } from "../run-folder.ts";
import type { HttpResponse } from "../../net/http-client.ts";

const MAX_IN_MEMORY_BYTES = 4 * MiB;
/** TLS hands over 16 KiB at a time, and a write or a promise for each of those would cost more than decrypting it. */
const WRITE_BYTES = 512 * KiB;

export type FetchResponse = { inMemory: Buffer } | { path: string };

/** A small one stays in memory, while the holder has room. */
export async function receiveFetchResponse(
  response: HttpResponse,
  { runs, reporter, arena }: { runs: RunFolder; reporter: ShuffleReporter; arena: SegmentArena },
): Promise<FetchResponse> {
  let file = undefined as OpenFile | undefined;
  let [pieces, length] = [[] as Buffer[], 0];
  const write = () => {
    writeFully((file ??= createFile(runs.reservePath())), Buffer.concat(pieces, length));
    runs.addFileBytes(file.path, length);
    [pieces, length] = [[], 0];
    return { path: file.path };
  };
  response.on("data", (piece: Buffer) => {
    pieces.push(piece);
    reporter.reportProgress();
    try {
      if ((length += piece.length) >= (file ? WRITE_BYTES : MAX_IN_MEMORY_BYTES)) write();
    } catch (error) {
      response.destroy(error as Error);
    }
  });
  try {
    await finished(response);
    const inMemory = !file && arena.take(length);
    if (!inMemory) return write();
    pieces.reduce((at, piece) => at + piece.copy(inMemory, at), 0);
    return { inMemory };
  } catch (error) {
    if (file) runs.remove(file);
    throw error;
  } finally {
    if (file) closeSync(file.fd);
  }
}

/** Of a segment that is larger than `upToBytes`, the answer has only the entry. */
export function parseFetchedSegments(
  fetched: FetchResponse,
  { worker, maps }: RemoteMapOutputs,
  upToBytes: number,
  openRemote: (map: AttemptId, entry: RunIndexEntry) => SegmentStream,
): Segment[] {
  const [inMemory, path] = "inMemory" in fetched ? [fetched.inMemory, null] : [null, fetched.path];
  const [fd, segments] = [path === null ? null : openRunFile({ path }), [] as Segment[]];
  let position = 0;
  try {
    for (const map of maps) {
      const original = { path: `${map} on the worker ${worker}`, map };
      const file = path === null ? original : { path, map };
      const entryBytes =
        inMemory?.subarray(position, position + INDEX_ENTRY_BYTES) ??
        readExactly(file, fd!, Buffer.allocUnsafe(INDEX_ENTRY_BYTES), position);
      const entry = entryBytes.length === INDEX_ENTRY_BYTES && readIndexEntry(entryBytes);
      if (!entry) throw corruptRunError(original, "it is gone, or its index is wrong");
      position += INDEX_ENTRY_BYTES;
      if (entry.bytes > upToBytes) {
        segments.push({ ...toSegment(original, entry), openRemote: openRemote.bind(null, map, entry) });
        continue;
      }
      const segment = toSegment(file, entry);
      segment.offset = position;
      segment.inMemory = inMemory?.subarray(position, position + entry.bytes);
      if (inMemory && position + entry.bytes > inMemory.length) throw corruptRunError(original, "it is cut short");
      position += entry.bytes;
      segments.push(segment);
    }
    return segments;
  } finally {
    if (fd !== null) closeSync(fd);
  }
}
