import { spawn } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { errorMessage, systemErrorCode } from "../../model/errors.ts";
import { PROCESS_TAG_VARIABLE } from "../../model/ids.ts";
import type { ProgramEvent, ProgramLaunch } from "../../protocol/messages.ts";
import { listProcesses } from "./listing.ts";
import { measureMemoryBytes } from "./memory.ts";
import { terminateProcessTrees, killProcessTrees, killProcessGroup, selectProcessTree } from "./trees.ts";

const MEMORY_POLL_INTERVAL_MS = 200;

interface ManagedProgram {
  pid: number;
  tag: string;
  hasExited: boolean;
  memoryBytes: number;
  peakBytes?: number;
  /** Its exit is told only after this. */
  termination?: Promise<unknown>;
}

const runningPidsOf = (entries: ManagedProgram[]) => entries.flatMap((entry) => (entry.hasExited ? [] : entry.pid));

/** Starts programs, each in its own process group, and ends them. `spawn` blocks for longer as its caller grows, so that must stay small. */
export class ProgramManager {
  readonly #emit: (event: ProgramEvent) => void;
  readonly #onRelease: (program: string) => void;
  readonly #programs = new Map<string, ManagedProgram>();
  #memoryPollTimer: NodeJS.Timeout | undefined;

  constructor(emit: (event: ProgramEvent) => void, onRelease: (program: string) => void = () => {}) {
    this.#emit = emit;
    this.#onRelease = onRelease;
  }

  start(program: string, launch: ProgramLaunch): void {
    const { file, argv, directory, environment, pipes, memoryBytes, umask } = launch;
    const emitStartFailure = (error: unknown) =>
      this.#emit({ kind: "programFailedToStart", program, reason: systemErrorCode(error) ?? errorMessage(error) });
    const stdio: (number | "ignore")[] = [];
    const ownUmask = umask === undefined ? undefined : process.umask(umask);
    try {
      for (const [index, pipe] of pipes.entries()) {
        // Opened so that it cannot block on a runner that has died. `spawn` makes it blocking again for the program.
        const flags = constants.O_NONBLOCK | (index === 0 ? constants.O_RDONLY : constants.O_WRONLY);
        stdio.push(pipe === null ? "ignore" : openSync(pipe, flags));
      }
      const child = spawn(file, argv.slice(1), {
        argv0: argv[0],
        cwd: directory,
        env: environment,
        stdio,
        detached: true,
      });
      child.on("error", emitStartFailure);
      if (child.pid === undefined) return;

      const entry = this.#add(program, child.pid, environment[PROCESS_TAG_VARIABLE] ?? "", memoryBytes ?? Infinity);
      if (memoryBytes)
        this.#memoryPollTimer ??= setInterval(() => this.#enforceMemoryLimits(), MEMORY_POLL_INTERVAL_MS);
      child.on("exit", (code, signal) => {
        entry.hasExited = true;
        const emitExit = () =>
          this.#emit({ kind: "programExited", program, exit: { code, signal, peakBytes: entry.peakBytes } });
        if (entry.termination) void entry.termination.then(emitExit);
        else emitExit();
      });
      this.#emit({ kind: "programStarted", program, pid: child.pid });
    } catch (error) {
      emitStartFailure(error);
    } finally {
      if (ownUmask !== undefined) process.umask(ownUmask);
      for (const fd of stdio) if (fd !== "ignore") closeSync(fd);
    }
  }

  /** One that another process started, and may not live to end. */
  adopt(program: string, pid: number, tag: string): void {
    this.#add(program, pid, tag, Infinity);
  }

  /** Kills whatever is left of its process group. */
  release(program: string): void {
    const entry = this.#programs.get(program);
    if (!entry) return;
    killProcessGroup(entry.pid);
    this.#programs.delete(program);
    this.#onRelease(program);
  }

  /** Sends SIGTERM to an attempt's processes, and holds back its programs' exits until all have gone or the time is up. */
  terminate(tag: string, marks: string[], graceMs: number): void {
    const entries = this.#findByTagPrefix(tag);
    const selector = () => ({ tag, marks, roots: runningPidsOf(entries) });
    const termination = terminateProcessTrees(selector(), graceMs).then(() => killProcessTrees(selector()));
    for (const entry of entries) entry.termination = termination;
  }

  /** Kills every process whose tag starts like this or that has one of the marks, and their descendants. */
  async killTagged(tag: string, marks: string[]): Promise<void> {
    // The trees are listed before anything is killed, while the links from child to parent still hold.
    const killing = killProcessTrees({ tag, marks, roots: runningPidsOf(this.#findByTagPrefix(tag)) });
    for (const [program, entry] of this.#programs) if (entry.tag.startsWith(tag)) this.release(program);
    await killing;
  }

  #add(program: string, pid: number, tag: string, memoryBytes: number): ManagedProgram {
    const entry = { pid, tag, hasExited: false, memoryBytes };
    this.#programs.set(program, entry);
    return entry;
  }

  #findByTagPrefix(tag: string): ManagedProgram[] {
    return [...this.#programs.values()].filter((entry) => entry.tag.startsWith(tag));
  }

  /** It looks, and does not prevent: a task can be over its limit until the next look. */
  #enforceMemoryLimits(): void {
    const limits = new Map(
      [...this.#programs.values()].flatMap(({ tag, memoryBytes }) =>
        memoryBytes < Infinity ? [[tag, memoryBytes]] : [],
      ),
    );
    if (limits.size === 0) {
      clearInterval(this.#memoryPollTimer);
      this.#memoryPollTimer = undefined;
      return;
    }
    const processes = listProcesses();
    for (const [tag, limitBytes] of limits) {
      const entries = this.#findByTagPrefix(tag);
      const bytes = measureMemoryBytes(
        selectProcessTree(processes, { tag, roots: runningPidsOf(entries) }),
        limitBytes,
      );
      if (bytes <= limitBytes) continue;
      for (const entry of entries) entry.peakBytes ??= bytes;
      void killProcessTrees({ tag, roots: runningPidsOf(entries) });
    }
  }
}
