// Reads the machine's process table.

import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { PROCESS_TAG_VARIABLE } from "../../model/ids.ts";

/** Whether /proc exists and belongs to this pid namespace. Another namespace's pids would name the wrong processes. */
export const HAS_PROCFS = existsSync("/proc/self/stat") && readlinkSync("/proc/self") === String(process.pid);
/** The flag of a kernel thread, in field 9 of /proc/PID/stat. */
const PF_KTHREAD = 0x200000;

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** The session id, or 0 where that is not known. Each program of a task starts a session. */
  session: number;
  /** The start time, in clock ticks since the machine booted. */
  started: number;
  /**
   * The process tag in the environment, or "" if there is none. Null if the process is in the middle of `exec`, or
   * has just ended.
   */
  readonly tag: string | null;
  /** The limit on file locks, which marks.ts explains. Null if the process has just ended. */
  readonly mark: string | null;
}

/** Lists processes. By default it leaves out those older than the caller, which cannot belong to the caller's tasks. */
export function listProcesses(includeOlder = false): ProcessInfo[] {
  if (!HAS_PROCFS) return process.platform === "linux" ? [] : listProcessesWithPs(); // On Linux, `ps` reads /proc too.
  const ownStart = includeOlder ? 0 : (readProcess(process.pid)?.started ?? 0);
  return readProcesses(listPids()).filter(({ started }) => started >= ownStart);
}

export const listPids = (): number[] => readdirSync("/proc").map(Number).filter(Number.isInteger);

export const readProcesses = (pids: number[]): ProcessInfo[] => pids.flatMap((pid) => readProcess(pid) ?? []);

/**
 * Null if the process has ended, or if the id is a thread's. The tag and the mark are read when they are first
 * used.
 */
export function readProcess(pid: number): ProcessInfo | null {
  const stat = readStat(pid);
  return stat?.isLiveProcess ? new ProcEntry(pid, stat) : null;
}

class ProcEntry implements ProcessInfo {
  readonly pid: number;
  readonly parent: number;
  readonly session: number;
  readonly started: number;
  #tag: string | null | undefined;
  #mark: string | null | undefined;

  constructor(pid: number, stat: ProcStat) {
    this.pid = pid;
    this.parent = stat.parent;
    this.session = stat.session;
    this.started = stat.started;
  }

  get tag(): string | null {
    if (this.#tag === undefined) this.#tag = readTag(this.pid);
    return this.#tag;
  }

  get mark(): string | null {
    if (this.#mark === undefined) this.#mark = readMark(this.pid);
    return this.#mark;
  }
}

function readTag(pid: number): string | null {
  const environment = readProcFile(String(pid), "environ");
  if (environment === "") {
    const stat = readStat(pid);
    return stat?.isLiveProcess && !stat.mayHaveEnvironment ? "" : null;
  }
  const variable = environment.split("\0").find((entry) => entry.startsWith(`${PROCESS_TAG_VARIABLE}=`));
  return variable?.slice(PROCESS_TAG_VARIABLE.length + 1) ?? "";
}

function readMark(pid: number): string | null {
  const limits = readProcFile(String(pid), "limits");
  if (limits === "") return readStat(pid)?.isLiveProcess ? "" : null;
  return /^Max file locks +(\d+)/m.exec(limits)?.[1] ?? "";
}

interface ProcStat {
  parent: number;
  session: number;
  started: number;
  isLiveProcess: boolean;
  /** Whether the process has an environment, or `exec` is still setting one up, or `exit` has just freed it. */
  mayHaveEnvironment: boolean;
}

function readStat(pid: number): ProcStat | null {
  const text = readProcFile(String(pid), "stat");
  if (!text) return null;
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" "); // The process's name may hold any character.
  /** Returns a field by its number in proc(5). */
  const field = (number: number) => Number(fields[number - 3]);
  const threadCount = field(20);
  const hasEnded = fields[0] === "Z" && threadCount <= 1; // A zombie's other threads may still run.
  const isThread = field(38) === -1; // Only a process has an exit signal.
  const isKernelThread = (field(9) & PF_KTHREAD) !== 0;
  const codeStart = field(26);
  const hasNoCode = !isKernelThread && codeStart === 0;
  const environmentStart = field(50);
  const environmentEnd = field(51);
  return {
    parent: field(4),
    session: field(6),
    started: field(22),
    isLiveProcess: !hasEnded && !isThread,
    mayHaveEnvironment: hasNoCode || environmentEnd > environmentStart,
  };
}

export function readProcFile(pid: string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return ""; // The process has ended, or belongs to another user.
  }
}

/**
 * Lists processes with `ps`. Without /proc there are no tags, so a process that has left both its group and its
 * parent is not found.
 */
export function listProcessesWithPs(): ProcessInfo[] {
  try {
    const table = execFileSync("ps", ["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="], { encoding: "utf8" });
    const rows = [...table.matchAll(/^\s*(\d+)\s+(\d+)\s+[^Z\s]/gm)];
    const unknown = { session: 0, started: 0, tag: "", mark: "" };
    return rows.map(([, pid, parent]) => ({ pid: Number(pid), parent: Number(parent), ...unknown }));
  } catch {
    return []; // Process groups are killed all the same.
  }
}
