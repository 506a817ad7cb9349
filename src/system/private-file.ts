import { dirname } from "node:path";
import { flushToDisk, replaceFile } from "../storage/local-fs/file-operations.ts";

/** Replaces a file whole and durably. Only its owner can ever have read it. */
export function writePrivateFile(path: string, text: string): void {
  replaceFile(path, text, { mode: 0o600, flush: true });
  flushToDisk(dirname(path));
}
