import { setTimeout as sleep } from "node:timers/promises";
import { HAS_PROCFS, readProcess } from "../../system/processes/listing.ts";
import { RecentProcesses } from "../../system/processes/recent.ts";
import { killProcessTrees, type ProcessSelector } from "../../system/processes/trees.ts";

/** An orphan that is in the middle of `exec`, or that forks and exits, cannot be identified. The look is then repeated. */
const RETRY_MS = 2;
const MAX_RETRIES = 100;

let ancestorPids: number[] | null | undefined;

/** Ends what one attempt's programs or functions leave running. Make it before they start. */
export class TaskProcesses {
  readonly #recent = new RecentProcesses();
  readonly #tag: string;
  readonly #marks: string[];
  #runningPrograms = 0;

  /** `marks` are the runner's own, if the task's processes descend from the runner. */
  constructor(tag: string, marks: string[]) {
    this.#tag = tag;
    this.#marks = marks;
  }

  programStarted(): void {
    this.#runningPrograms++;
  }

  /** Ends a program's session. A mapper and its combiner share a tag, so the rest waits for the last program. */
  async programEnded(rootPids: number[]): Promise<void> {
    await (--this.#runningPrograms > 0 ? this.#kill({ roots: rootPids }) : this.killAll(rootPids));
  }

  /** Resolves to whether anything was left. */
  killAll(rootPids: number[]): Promise<boolean> {
    const parents = (ancestorPids ??= findAncestors()) ?? undefined;
    return this.#kill({ tag: this.#tag, marks: this.#marks, roots: rootPids, parents });
  }

  async #kill(ownership: ProcessSelector): Promise<boolean> {
    if (!HAS_PROCFS) return false; // `ps` shows nothing that would prove an orphan to be the task's.
    let hasFoundAny = false;
    for (let retries = 0; ; retries++) {
      let isAnyUnknown = false;
      const list = () => {
        const processes = this.#recent.list();
        const { tag, parents } = ownership;
        const orphans = tag ? processes.filter(({ parent }) => parents?.includes(parent) ?? true) : [];
        isAnyUnknown = orphans.some(
          (entry) => entry.tag === null || (this.#marks.length > 0 && entry.mark === null),
        );
        return processes;
      };
      if (await killProcessTrees(ownership, list)) hasFoundAny = true;
      if (!isAnyUnknown || retries === MAX_RETRIES) return hasFoundAny;
      await sleep(RETRY_MS);
    }
  }
}

/** This process and all above it, one of which adopts each orphan of its tasks. Null if /proc hides some of them. */
function findAncestors(): number[] | null {
  const pids = [1];
  for (let pid = process.pid; pid > 1;) {
    const entry = readProcess(pid);
    if (!entry) return null;
    pids.push(pid);
    pid = entry.parent;
  }
  return pids;
}
