// Lists the processes that began after some moment, cheaply enough to do it for every task. Linux hands out pids in
// rising order and tells which it gave last, so only the pids in between need to be read.

import { existsSync, openSync, readSync } from "node:fs";
import { listPids, listProcesses, readProcesses, readProcFile, type ProcessInfo } from "./listing.ts";

/** A bound on how fast a machine starts processes and threads. The bound shows when pids may have wrapped around. */
const MAX_PIDS_PER_MS = 100;
/** For more pids than this, listing /proc is faster than trying each. */
const MAX_PROBED_PIDS = 256;
const MAX_PASSES = 8;

const pidBuffer = Buffer.alloc(16);
let pidCounter: { fd: number; pidMax: number } | null | undefined;

export class RecentProcesses {
  readonly #pidBefore = readLastPid();
  readonly #sinceMs = performance.now();

  /**
   * The processes that began after this object was made. The list may hold older ones, but none older than the
   * caller.
   */
  list(): ProcessInfo[] {
    const found: ProcessInfo[] = [];
    let readUpTo = this.#mayHaveWrapped() ? null : this.#pidBefore;
    // A daemon forks and exits, perhaps while the list is read. Its child then has a pid that the next pass reads.
    for (let pass = 0; pass < MAX_PASSES; pass++) {
      const last = readLastPid();
      if (last === null) return listProcesses();
      if (last === readUpTo) break;
      const more =
        readUpTo === null || last < readUpTo ? listProcesses() : readProcesses(listPidsBetween(readUpTo, last));
      for (const entry of more) found.push(entry);
      readUpTo = last;
    }
    return found;
  }

  #mayHaveWrapped(): boolean {
    return (performance.now() - this.#sinceMs) * MAX_PIDS_PER_MS > (pidCounter?.pidMax ?? 0);
  }
}

function listPidsBetween(after: number, last: number): number[] {
  if (last - after > MAX_PROBED_PIDS) return listPids().filter((pid) => pid > after && pid <= last);
  const pids = [];
  for (let pid = after + 1; pid <= last; pid++) if (existsSync(`/proc/${pid}`)) pids.push(pid);
  return pids;
}

/** Null if the kernel does not expose its pid counter. */
function readLastPid(): number | null {
  if (pidCounter === undefined) pidCounter = openPidCounter();
  if (!pidCounter) return null;
  const length = readSync(pidCounter.fd, pidBuffer, 0, pidBuffer.length, 0);
  return Number(pidBuffer.toString("latin1", 0, length));
}

function openPidCounter(): { fd: number; pidMax: number } | null {
  const pidMax = Number(readProcFile("sys", "kernel/pid_max"));
  if (!Number(readProcFile("sys", "kernel/ns_last_pid"))) return null;
  return { fd: openSync("/proc/sys/kernel/ns_last_pid", "r"), pidMax };
}
