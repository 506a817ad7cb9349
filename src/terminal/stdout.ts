import { once } from "node:events";
import { systemErrorCode } from "../model/errors.ts";
import { escapeControls } from "./terminal.ts";

/** A reader such as `head` may close the pipe early, which is not a failure. */
export function exitOnBrokenPipe(): void {
  process.stdout.on("error", (error) => process.exit(systemErrorCode(error) === "EPIPE" ? 0 : 1));
}

/** Resolves once stdout can take more. */
export async function writeStdout(chunk: Uint8Array | string): Promise<void> {
  if (!process.stdout.write(chunk)) await once(process.stdout, "drain");
}

/** Escapes control bytes on a terminal, because the log may come from another user's job. */
export function writeLogToStdout(bytes: Uint8Array): Promise<void> {
  return writeStdout(process.stdout.isTTY ? escapeControlBytes(bytes) : bytes);
}

function escapeControlBytes(bytes: Uint8Array): Buffer {
  const text = Buffer.from(bytes).toString("latin1");
  return Buffer.from(text.replace(/[^\t\n\r -~\x80-\xff]/g, escapeControls), "latin1");
}
