import type { ServerResponse } from "node:http";
import type { Writable } from "node:stream";
import { howdahError } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import { openTaskFile } from "../../system/task-files.ts";
import type { SegmentPacker } from "./packer/packer.ts";
import type { PartitionRequest } from "./packer/protocol.ts";

const CHUNK_BYTES = MiB;
const MAX_POOLED_BUFFERS = 16;
/** Bounds one request to the packer thread, so that one reduce does not keep the others waiting. */
const MAX_MAPS_PER_PACK = 512;

/** Buffers are reused, since a new one costs a page fault for every 4 KiB. */
const bufferPool: Buffer[] = [];

async function withBuffer(work: (buffer: Buffer) => Promise<void>): Promise<void> {
  const buffer = bufferPool.pop() ?? Buffer.from(new SharedArrayBuffer(CHUNK_BYTES));
  // After a failure the buffer is not reused, because a socket may still hold it.
  await work(buffer);
  if (bufferPool.length < MAX_POOLED_BUFFERS) bufferPool.push(buffer);
}

/** Sends, for each map in the request, the partition's index entry and then its segment. */
export function sendPartition(
  packer: SegmentPacker,
  folder: string,
  request: PartitionRequest,
  to: Writable,
): Promise<void> {
  return withBuffer(async (into) => {
    let mapsDone = 0;
    let skipBytes = 0;
    while (mapsDone < request.maps.length) {
      const maps = request.maps.slice(mapsDone, mapsDone + MAX_MAPS_PER_PACK);
      const packed = await packer.pack({ ...request, folder, maps, skipBytes, into });
      await write(to, into.subarray(0, packed.bytes));
      if (packed.isCutShort) return;
      mapsDone += packed.mapsDone;
      skipBytes = packed.skipBytes;
    }
  });
}

/** Sends a range of bytes from one map's output file. */
export async function sendRange(
  folder: string,
  map: AttemptId,
  offset: number,
  length: number,
  to: ServerResponse,
): Promise<void> {
  const opened = await openTaskFile(folder, map);
  try {
    if (!opened || offset + length > opened.size)
      throw howdahError("NOT_FOUND", `The output of ${map} is gone, or is cut short.`, "");
    to.setHeader("content-length", length);
    await withBuffer(async (buffer) => {
      for (let sent = 0; sent < length; sent += buffer.length) {
        const wanted = Math.min(length - sent, buffer.length);
        const { bytesRead } = await opened.file.read(buffer, 0, wanted, offset + sent);
        if (bytesRead < wanted) throw new Error("the file shrank while it was being sent");
        await write(to, buffer.subarray(0, wanted));
      }
    });
  } finally {
    await opened?.file.close();
  }
}

/** Settles once the bytes may be overwritten. */
function write(to: Writable, bytes: Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    const fail = (error?: Error) => reject(error ?? new Error("the reader left"));
    to.once("close", fail);
    to.write(bytes, (error) => {
      to.off("close", fail);
      if (error) fail(error);
      else resolve();
    });
  });
}
