import { closeSync, openSync, readSync } from "node:fs";
import { KiB } from "../model/limits.ts";

/** Reads a whole file, or returns null if it exceeds `maxBytes`. It counts as it reads, since a pipe has no size. */
export function readSmallFile(file: string | number, maxBytes: number): Buffer | null {
  const fd = typeof file === "number" ? file : openSync(file, "r");
  try {
    let bytes = Buffer.alloc(4 * KiB);
    let filled = 0;
    for (;;) {
      const length = readSync(fd, bytes, filled, bytes.length - filled, null);
      if (length === 0) break;
      filled += length;
      if (filled > maxBytes) return null;
      if (filled === bytes.length) bytes = Buffer.concat([bytes], Math.min(2 * filled, maxBytes + 1));
    }
    return bytes.subarray(0, filled);
  } finally {
    if (fd !== file) closeSync(fd);
  }
}
