import type { ProgramEvent, ProgramLaunch, ProgramReport, ProgramRequest } from "../../protocol/messages.ts";
import { createTaskDriver } from "../../system/drivers/create-driver.ts";
import type { LeftoverWatcher, ProgramHandle, TaskDriver, TaskSelector } from "../../system/drivers/task-driver.ts";
import { assertDefined } from "../../util/assert.ts";

/**
 * A proxy for the driver in the worker's launcher, for a runner that is too large to fork quickly. Work that needs no
 * fork goes to a driver in this process, which saves a round trip through the worker.
 */
export class LauncherDriver implements TaskDriver {
  readonly #send: (request: ProgramRequest) => void;
  readonly #localDriver = createTaskDriver();
  /** The listeners of programs whose last event has not come, by program id. */
  readonly #listeners = new Map<string, (event: ProgramEvent) => void>();
  /** The tags of programs that have not been released, by program id. */
  readonly #unreleasedTags = new Map<string, string>();
  #programCount = 0;

  constructor(send: (request: ProgramRequest) => void) {
    this.#send = send;
  }

  start(launch: ProgramLaunch, onEvent: (event: ProgramEvent) => void): ProgramHandle {
    const program = this.#register(launch.tag);
    this.#listeners.set(program, onEvent);
    this.#send({ kind: "startProgram", program, launch });
    return { release: () => this.#release(program) };
  }

  adopt(tag: string, pid: number): ProgramHandle {
    const program = this.#register(tag);
    this.#send({ kind: "adoptProgram", program, pid, tag });
    return { release: () => this.#release(program) };
  }

  watchLeftovers(task: TaskSelector): LeftoverWatcher {
    return this.#localDriver.watchLeftovers(task);
  }

  measureCallerMemoryBytes(): number {
    return this.#localDriver.measureCallerMemoryBytes();
  }

  terminate({ tag, marks }: TaskSelector, graceMs: number): void {
    this.#send({ kind: "terminateTask", tag, marks, graceMs });
  }

  async kill(tasks: TaskSelector): Promise<void> {
    const killing = this.#localDriver.kill(tasks);
    for (const [program, tag] of this.#unreleasedTags) if (tag.startsWith(tasks.tag)) this.#release(program);
    await killing;
  }

  handleReport({ program, event }: ProgramReport): void {
    const onEvent = assertDefined(this.#listeners.get(program), "a launcher reports only on programs asked of it");
    if (event.kind !== "started") this.#listeners.delete(program);
    onEvent(event);
  }

  /** Returns a program id that is unique among the runners that share a launcher. */
  #register(tag: string): string {
    this.#programCount++;
    const program = `${process.pid}.${this.#programCount}`;
    this.#unreleasedTags.set(program, tag);
    return program;
  }

  #release(program: string): void {
    const wasUnreleased = this.#unreleasedTags.delete(program);
    if (wasUnreleased) this.#send({ kind: "releaseProgram", program });
  }
}
