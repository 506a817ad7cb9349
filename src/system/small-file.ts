import { closeSync, openSync, readSync } from "node:fs";
import { KiB } from "../model/limits.ts";

/** Null if there is more than `maxBytes`. It counts as it reads, since a pipe or a device has no size to ask for. */
export function readSmallFile(file: string | number, maxBytes: number): Buffer | null {
  const fd = typeof file === "number" ? file : openSync(file, "r");
  try {
    let [bytes, filled] = [Buffer.alloc(4 * KiB), 0];
    for (let length; (length = readSync(fd, bytes, filled, bytes.length - filled, null)) > 0;) {
      if ((filled += length) > maxBytes) return null;
      if (filled === bytes.length) bytes = Buffer.concat([bytes], Math.min(2 * filled, maxBytes + 1));
    }
    return bytes.subarray(0, filled);
  } finally {
    if (fd !== file) closeSync(fd);
  }
}
