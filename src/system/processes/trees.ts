// Finds and ends a task's processes, those too that left its process group, as `setsid` and `timeout` do.

import { setTimeout as sleep } from "node:timers/promises";
import { systemErrorCode } from "../../model/errors.ts";
import { listProcesses, type ProcessInfo } from "./listing.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";

const MAX_KILL_ROUNDS = 100;
const KILL_ROUND_DELAY_MS = 5;
const EXIT_POLL_BACKOFF: BackoffPolicy = { initialMs: KILL_ROUND_DELAY_MS, maxMs: 200 };

/** What proves that a process is a task's. Any one part is enough. */
export interface ProcessSelector {
  /** What the tag in its environment starts with. */
  tag?: string;
  /** Its mark is one of these. */
  marks?: string[];
  /** It is one of these processes, or is in the session that one of them started. */
  roots?: number[];
  /** If given, only the children of these have their tag and mark read. The rest belong with their parents. */
  parents?: number[];
}

export function killProcessGroup(leader: number): void {
  sendSignal(-leader);
}

/** The processes that are proven, their descendants, and the sessions that any of them started. Never the caller. */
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
    const killed = selectProcessTree(list(), { ...selector, roots }).filter((pid) => sendSignal(pid));
    if (killed.length === 0) return round > 0;
    roots = [...(selector.roots ?? []), ...killed];
    await sleep(KILL_ROUND_DELAY_MS);
  }
  return true;
}

/** Sends SIGTERM to a tree, and resolves once it has gone or the time is up. */
export async function terminateProcessTrees(selector: ProcessSelector, graceMs: number): Promise<void> {
  let roots = selectProcessTree(listProcesses(), selector).filter((pid) => sendSignal(pid, "SIGTERM"));
  let waitedMs = 0;
  for (let polls = 1; roots.length > 0 && waitedMs < graceMs; polls++) {
    const pauseMs = backoffDelayMs(EXIT_POLL_BACKOFF, polls);
    await sleep(Math.min(pauseMs, graceMs - waitedMs));
    waitedMs += pauseMs;
    roots = selectProcessTree(listProcesses(), { ...selector, roots });
  }
}

/** Returns false if the process has become another user's. One that has just gone may have left a child, so it counts. */
function sendSignal(pid: number, signal = "SIGKILL"): boolean {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0; // Killing a group that is empty already throws, once for every program.
  try {
    return process.kill(pid, signal);
  } catch (error) {
    return systemErrorCode(error) === "ESRCH";
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}
