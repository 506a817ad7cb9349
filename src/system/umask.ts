import { readProcFile } from "./processes/listing.ts";

/**
 * Reads the umask from /proc where possible. `process.umask()` clears the umask for a moment, in which another thread
 * could create a file that anyone may write.
 */
export function readUmask(): number {
  const stated = /^Umask:\s*(\d+)/m.exec(readProcFile("self", "status"))?.[1];
  return stated === undefined ? process.umask() : Number.parseInt(stated, 8);
}
