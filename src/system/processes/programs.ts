import { spawn } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { messageOf, systemCode } from "../../model/errors.ts";
import { PROCESS_TAG } from "../../model/ids.ts";
import type { ProgramEvent, ProgramLaunch } from "../../protocol/messages.ts";
import { listProcesses } from "./listing.ts";
import { memoryOf } from "./memory.ts";
import { askToEnd, endProcessTrees, killGroup, treeIn } from "./trees.ts";

const MEMORY_LOOK_MS = 200;

interface Program {
  pid: number;
  tag: string;
  exited: boolean;
  memoryBytes: number;
  peakBytes?: number;
  /** Its exit is told only after this. */
  windingDown?: Promise<unknown>;
}

const rootsOf = (entries: Program[]) => entries.flatMap((entry) => (entry.exited ? [] : entry.pid));

/** Starts programs, each in its own process group, and ends them. `spawn` blocks for longer as its caller grows, so that must stay small. */
export class Programs {
  readonly #tell: (event: ProgramEvent) => void;
  readonly #onRelease: (program: string) => void;
  readonly #programs = new Map<string, Program>();
  #memoryWatch: NodeJS.Timeout | undefined;

  constructor(tell: (event: ProgramEvent) => void, onRelease: (program: string) => void = () => {}) {
    this.#tell = tell;
    this.#onRelease = onRelease;
  }

  start(program: string, launch: ProgramLaunch): void {
    const { file, argv, directory, environment, pipes, memoryBytes, umask } = launch;
    const refuse = (error: unknown) =>
      this.#tell({ kind: "programRefused", program, reason: systemCode(error) ?? messageOf(error) });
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
      child.on("error", refuse);
      if (child.pid === undefined) return;

      const entry = this.#add(program, child.pid, environment[PROCESS_TAG] ?? "", memoryBytes ?? Infinity);
      if (memoryBytes) this.#memoryWatch ??= setInterval(() => this.#checkMemory(), MEMORY_LOOK_MS);
      child.on("exit", (code, signal) => {
        entry.exited = true;
        const tell = () =>
          this.#tell({ kind: "programExited", program, exit: { code, signal, peakBytes: entry.peakBytes } });
        if (entry.windingDown) void entry.windingDown.then(tell);
        else tell();
      });
      this.#tell({ kind: "programStarted", program, pid: child.pid });
    } catch (error) {
      refuse(error);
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
    killGroup(entry.pid);
    this.#programs.delete(program);
    this.#onRelease(program);
  }

  /** Sends SIGTERM to an attempt's processes, and holds back its programs' exits until all have gone or the time is up. */
  terminate(tag: string, marks: string[], graceMs: number): void {
    const entries = this.#taggedLike(tag);
    const ownership = () => ({ tag, marks, roots: rootsOf(entries) });
    const windingDown = askToEnd(ownership(), graceMs).then(() => endProcessTrees(ownership()));
    for (const entry of entries) entry.windingDown = windingDown;
  }

  /** Kills every process whose tag starts like this or that has one of the marks, and their descendants. */
  async endTagged(tag: string, marks: string[]): Promise<void> {
    // The trees are listed before anything is killed, while the links from child to parent still hold.
    const ending = endProcessTrees({ tag, marks, roots: rootsOf(this.#taggedLike(tag)) });
    for (const [program, entry] of this.#programs) if (entry.tag.startsWith(tag)) this.release(program);
    await ending;
  }

  #add(program: string, pid: number, tag: string, memoryBytes: number): Program {
    const entry = { pid, tag, exited: false, memoryBytes };
    this.#programs.set(program, entry);
    return entry;
  }

  #taggedLike(tag: string): Program[] {
    return [...this.#programs.values()].filter((entry) => entry.tag.startsWith(tag));
  }

  /** It looks, and does not prevent: a task can be over its limit until the next look. */
  #checkMemory(): void {
    const limits = new Map(
      [...this.#programs.values()].flatMap(({ tag, memoryBytes }) =>
        memoryBytes < Infinity ? [[tag, memoryBytes]] : [],
      ),
    );
    if (limits.size === 0) {
      clearInterval(this.#memoryWatch);
      this.#memoryWatch = undefined;
      return;
    }
    const processes = listProcesses();
    for (const [tag, limitBytes] of limits) {
      const entries = this.#taggedLike(tag);
      const bytes = memoryOf(treeIn(processes, { tag, roots: rootsOf(entries) }), limitBytes);
      if (bytes <= limitBytes) continue;
      for (const entry of entries) entry.peakBytes ??= bytes;
      void endProcessTrees({ tag, roots: rootsOf(entries) });
    }
  }
}
