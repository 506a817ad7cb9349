import { closeSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { STDOUT_SEGMENT_BYTES, stdoutSegmentPath } from "../model/attempts/stdout-segments.ts";
import type { AttemptId } from "../model/ids.ts";

/**
 * The stdout that runners write into a local job's scratch folder. Each attempt's stdout is a series of segments, which
 * its reader removes one by one, so the disk holds only what has yet to be printed.
 */
export class StdoutSpool {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Returns how many bytes the attempt has written. Segments that end within `knownBytes` may have been removed. */
  measure(attempt: AttemptId, knownBytes: number): number {
    for (let start = knownBytes - (knownBytes % STDOUT_SEGMENT_BYTES); ; start += STDOUT_SEGMENT_BYTES) {
      const size = statSync(this.#segmentAt(attempt, start), { throwIfNoEntry: false })?.size ?? 0;
      if (size < STDOUT_SEGMENT_BYTES) return Math.max(start + size, knownBytes);
    }
  }

  /** Fills the buffer from an offset, stopping at the end of a segment. Returns the part that was filled. */
  read(attempt: AttemptId, offset: number, buffer: Buffer): Buffer {
    const fd = openSync(this.#segmentAt(attempt, offset), "r");
    try {
      return buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, offset % STDOUT_SEGMENT_BYTES));
    } finally {
      closeSync(fd);
    }
  }

  /** Reads like `read`, and removes the segment if it is full and this read reached its end. */
  take(attempt: AttemptId, offset: number, buffer: Buffer): Buffer {
    const bytes = this.read(attempt, offset, buffer);
    const end = offset + bytes.length;
    if (bytes.length > 0 && end % STDOUT_SEGMENT_BYTES === 0) rmSync(this.#segmentAt(attempt, offset));
    return bytes;
  }

  /** Removes the last segment of an attempt that has ended, and whose `totalBytes` have all been taken. */
  removeLastSegment(attempt: AttemptId, totalBytes: number): void {
    rmSync(this.#segmentAt(attempt, totalBytes), { force: true });
  }

  #segmentAt(attempt: AttemptId, offset: number): string {
    return stdoutSegmentPath(join(this.folder, attempt), Math.floor(offset / STDOUT_SEGMENT_BYTES));
  }
}
