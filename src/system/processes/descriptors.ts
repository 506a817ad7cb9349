import { closeSync, existsSync, readdirSync } from "node:fs";
import { readProcFile } from "./listing.ts";

/** Node marks the descriptors up to this number close-on-exec as it starts, so no child of Node inherits them. */
const LAST_FD_CLOEXEC_BY_NODE = 15;
const O_CLOEXEC = 0o2000000;

/**
 * Closes what the worker's shell left open, such as the lock of `flock 200`, so that no task gets it. All that Node
 * opens itself is close-on-exec. On macOS, `spawn` passes no such descriptor on.
 */
export function closeInheritedDescriptors(): void {
  if (!existsSync("/proc/self/fd")) return;
  for (const fd of readdirSync("/proc/self/fd").map(Number)) {
    if (fd <= LAST_FD_CLOEXEC_BY_NODE) continue;
    const flags = /^flags:\s*(\d+)/m.exec(readProcFile("self", `fdinfo/${fd}`))?.[1];
    if (flags !== undefined && !(Number.parseInt(flags, 8) & O_CLOEXEC)) closeSync(fd);
  }
}
