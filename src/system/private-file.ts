import { closeSync, fsyncSync, openSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { flushToDisk, writeFully } from "../storage/local-fs/file-operations.ts";

/** Replaces a file whole and durably. Only its owner can ever have read it. */
export function writePrivateFile(path: string, text: string): void {
  const tempPath = `${path}.${process.pid}.new`;
  rmSync(tempPath, { force: true });
  const fd = openSync(tempPath, "wx", 0o600);
  try {
    writeFully({ fd, path }, Buffer.from(text));
    fsyncSync(fd);
    renameSync(tempPath, path);
  } finally {
    closeSync(fd);
    rmSync(tempPath, { force: true });
  }
  flushToDisk(dirname(path));
}
