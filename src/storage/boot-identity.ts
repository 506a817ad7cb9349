// Tells whether a machine has restarted since one of its processes claimed an output folder, which proves that the
// process is dead.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { hostname } from "node:os";

/** One run of one machine, from its start to its shutdown. */
export interface BootIdentity {
  machine: string;
  id: string;
}

/** Returns undefined on a system that has no boot id. */
export function readBootIdentity(): BootIdentity | undefined {
  const id = readOrEmpty("/proc/sys/kernel/random/boot_id");
  const machine = createHash("sha256").update(`${hostname()} ${readOrEmpty("/etc/machine-id")}`);
  return id === "" ? undefined : { machine: machine.digest("hex"), id };
}

export function hasRebootedSince(boot: BootIdentity | undefined): boolean {
  const current = boot && readBootIdentity();
  return current !== undefined && boot?.machine === current.machine && boot.id !== current.id;
}

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return ""; // Not every system has these files.
  }
}
