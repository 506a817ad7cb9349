// Finds and ends a task's processes, including those that left its process group, as `setsid` and `timeout` do.

import { setTimeout as sleep } from "node:timers/promises";
import { systemErrorCode } from "../../model/errors.ts";
import { listProcesses, type ProcessInfo } from "./listing.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";

const MAX_KILL_ROUNDS = 100;
const KILL_ROUND_DELAY_MS = 5;
const EXIT_POLL_BACKOFF: BackoffPolicy = { initialMs: KILL_ROUND_DELAY_MS, maxMs: 200 };

/** The evidence that a process belongs to a task. A process is selected if it matches `tag`, `marks` or `roots`. */
export interface ProcessSelector {
  /** Matches a process whose tag starts with this. */
  tag?: string;
  /** Matches a process that has one of these marks. */
  marks?: string[];
  /** Matches these processes, and the processes in the sessions that they started. */
  roots?: number[];
  /**
   * If given, tags and marks are read only for the children of these processes. Others are selected with their
   * parents.
   */
  parents?: number[];
}

export function killProcessGroup(leader: number): void {
  sendSignal(-leader);
}

/**
 * The matching processes, their descendants, and the sessions that any of them started. The caller is never
 * included.
 */
export function selectProcessTree(
  processes: ProcessInfo[],
  { tag, marks = [], roots = [], parents }: ProcessSelector,
): number[] {
  const others = processes.filter(({ pid }) => pid !== process.pid);
  const hasTagOrMark = (entry: ProcessInfo) =>
    (tag && entry.tag?.startsWith(tag)) || (marks.length > 0 && marks.includes(entry.mark ?? ""));
  const isSelected = (entry: ProcessInfo) =>
    roots.includes(entry.pid) ||
    roots.includes(entry.session) ||
    ((parents?.includes(entry.parent) ?? true) && hasTagOrMark(entry));
  const tree = new Set(others.filter(isSelected));
  for (const { pid } of tree) {
    for (const entry of others) if (entry.parent === pid || entry.session === pid) tree.add(entry);
  }
  return [...new Set([...tree].map(({ pid }) => pid))];
}

/** Kills a tree, and resolves to whether it had any process. The first round is synchronous. */
export async function killProcessTrees(
  selector: ProcessSelector,
  list: () => ProcessInfo[] = listProcesses,
): Promise<boolean> {
  let roots = selector.roots ?? [];
  // A process may fork between the listing and the kill, so this goes on until a listing finds none.
  for (let round = 0; round < MAX_KILL_ROUNDS; round++) {
    const killed = signalAll(selectProcessTree(list(), { ...selector, roots }), "SIGKILL");
    if (killed.length === 0) return round > 0;
    roots = [...(selector.roots ?? []), ...killed];
    await sleep(KILL_ROUND_DELAY_MS);
  }
  return true;
}

/** Sends SIGTERM to a tree, and resolves once it has gone or the time is up. */
export async function terminateProcessTrees(selector: ProcessSelector, graceMs: number): Promise<void> {
  let roots = signalAll(selectProcessTree(listProcesses(), selector), "SIGTERM");
  let waitedMs = 0;
  for (let polls = 1; roots.length > 0 && waitedMs < graceMs; polls++) {
    const pauseMs = backoffDelayMs(EXIT_POLL_BACKOFF, polls);
    await sleep(Math.min(pauseMs, graceMs - waitedMs));
    waitedMs += pauseMs;
    roots = selectProcessTree(listProcesses(), { ...selector, roots });
  }
}

/** Returns the pids that could be signalled. */
function signalAll(pids: number[], signal: string): number[] {
  const signalled = [];
  for (const pid of pids) {
    const wasSignalled = sendSignal(pid, signal);
    if (wasSignalled) signalled.push(pid);
  }
  return signalled;
}

/**
 * Returns false if the process belongs to another user. A process that has just gone counts, as it may have left a
 * child.
 */
function sendSignal(pid: number, signal = "SIGKILL"): boolean {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0; // Stack traces are costly, and this throws for each program whose group is empty.
  try {
    return process.kill(pid, signal);
  } catch (error) {
    return systemErrorCode(error) === "ESRCH";
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}
