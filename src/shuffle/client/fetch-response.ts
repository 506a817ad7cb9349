// Receives and parses a worker's response to a request for a partition. For each map that was asked for, the body has
// the partition's index entry (run-index.ts) and then its segment. The body is stored unchanged, in memory or in a
// file.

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
import type { ScratchFiles } from "../scratch-files.ts";
import type { HttpResponse } from "../../net/http-client.ts";

const MAX_IN_MEMORY_BYTES = 4 * MiB;
/**
 * The size of writes to disk. TLS delivers 16 KiB at a time, and a write for each piece would cost more than decrypting
 * it.
 */
const WRITE_BYTES = 512 * KiB;

export type FetchResponse = { inMemory: Buffer } | { path: string };

/** Stores a response's body: in the arena if the body is small and there is room, and otherwise in a scratch file. */
export async function receiveFetchResponse(
  response: HttpResponse,
  { runs, reporter, arena }: { runs: ScratchFiles; reporter: ShuffleReporter; arena: SegmentArena },
): Promise<FetchResponse> {
  let file = undefined as OpenFile | undefined;
  let pieces: Buffer[] = [];
  let bufferedBytes = 0;
  const flushToFile = () => {
    file ??= createFile(runs.reservePath());
    writeFully(file, Buffer.concat(pieces, bufferedBytes));
    runs.addFileBytes(file.path, bufferedBytes);
    pieces = [];
    bufferedBytes = 0;
    return { path: file.path };
  };
  response.on("data", (piece: Buffer) => {
    pieces.push(piece);
    bufferedBytes += piece.length;
    reporter.reportProgress();
    try {
      if (bufferedBytes >= (file ? WRITE_BYTES : MAX_IN_MEMORY_BYTES)) flushToFile();
    } catch (error) {
      response.destroy(error as Error);
    }
  });
  try {
    await finished(response);
    const inMemory = file ? undefined : arena.take(bufferedBytes);
    if (!inMemory) return flushToFile();
    let offset = 0;
    for (const piece of pieces) offset += piece.copy(inMemory, offset);
    return { inMemory };
  } catch (error) {
    if (file) runs.remove(file);
    throw error;
  } finally {
    if (file) closeSync(file.fd);
  }
}

/**
 * Finds each map's segment in a stored response. For a segment that is larger than `upToBytes`, the response has only
 * the index entry, and the segment will be read through `openRemote`.
 */
export function parseFetchedSegments(
  fetched: FetchResponse,
  { worker, maps }: RemoteMapOutputs,
  upToBytes: number,
  openRemote: (map: AttemptId, entry: RunIndexEntry) => SegmentStream,
): Segment[] {
  const inMemory = "inMemory" in fetched ? fetched.inMemory : null;
  const path = "path" in fetched ? fetched.path : null;
  const fd = path === null ? null : openRunFile({ path });
  const segments: Segment[] = [];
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
