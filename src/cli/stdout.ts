import { once } from "node:events";
import { systemCode } from "../model/errors.ts";
import { oneLine } from "./terminal.ts";

/** A reader such as `head` may leave early, which is no failure. */
export function exitWhenReaderLeaves(): void {
  process.stdout.on("error", (error) => process.exit(systemCode(error) === "EPIPE" ? 0 : 1));
}

/** Resolves once stdout can take more. */
export async function write(piece: Uint8Array | string): Promise<void> {
  if (!process.stdout.write(piece)) await once(process.stdout, "drain");
}

/** Another user may have written these bytes, and they must not be able to drive this one's terminal. */
export function writeLog(bytes: Uint8Array): Promise<void> {
  return write(process.stdout.isTTY ? withoutControls(bytes) : bytes);
}

function withoutControls(bytes: Uint8Array): Buffer {
  const text = Buffer.from(bytes).toString("latin1");
  return Buffer.from(text.replace(/[^\t\n\r -~\x80-\xff]/g, oneLine), "latin1");
}
