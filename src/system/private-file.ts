import { dirname } from "node:path";
import { flushToDisk, replaceFile } from "../storage/local-fs/file-operations.ts";

/** Replaces a file atomically and durably. At no moment can anyone but its owner read it. */
export function writePrivateFile(path: string, text: string): void {
  replaceFile(path, text, { mode: 0o600, flush: true });
  flushToDisk(dirname(path));
}
