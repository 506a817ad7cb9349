import { PROCESS_TAG_VARIABLE } from "../../model/ids.ts";
import type { ProgramEvent, ProgramLaunch, ProgramRequest } from "../../protocol/messages.ts";
import { OWN_PROCESS_MARKS } from "../../system/processes/marks.ts";
import { ProgramManager } from "../../system/processes/program-manager.ts";

/** Telling the launcher of a program costs about as much as running a short one. */
const ADOPT_AFTER_MS = 10;

/**
 * A command job's runner holds no buffers and runs no user code, so it starts its programs itself, which saves eight
 * messages for each. The worker's launcher hears of the first and of any that lasts, in case this process is killed.
 */
export class InProcessLauncher {
  readonly #programs: ProgramManager;
  readonly #emit: (event: ProgramEvent) => void;
  readonly #sendToWorkerLauncher: (request: ProgramRequest) => void;
  /** Null once it has been adopted. */
  readonly #adoptionTimers = new Map<string, NodeJS.Timeout | null>();
  #hasRequestedAdoption = false;
  #tag = "";
  #stoppedTag: string | undefined;

  constructor(emit: (event: ProgramEvent) => void, sendToWorkerLauncher: (request: ProgramRequest) => void) {
    this.#emit = emit;
    this.#sendToWorkerLauncher = sendToWorkerLauncher;
    this.#programs = new ProgramManager((event) => {
      if (event.kind === "programStarted" && this.#tag) this.#scheduleAdoption(event.program, event.pid);
      emit(event);
    });
  }

  handle(request: ProgramRequest): void {
    const { program } = request;
    if (request.kind === "startProgram") return this.#start(program, request.launch);
    const adoptionTimer = this.#adoptionTimers.get(program);
    this.#adoptionTimers.delete(program);
    this.#programs.release(program);
    if (adoptionTimer === null) this.#sendToWorkerLauncher(request);
    else clearTimeout(adoptionTimer);
  }

  /** An attempt that has not started its program yet never will. */
  terminate(tag: string, graceMs: number): void {
    this.#stoppedTag = tag;
    this.#programs.terminate(tag, OWN_PROCESS_MARKS, graceMs);
  }

  /** Ends the last attempt's processes, and starts no more. */
  async close(): Promise<void> {
    this.#stoppedTag = "";
    if (this.#tag) await this.#programs.killTagged(this.#tag, OWN_PROCESS_MARKS);
  }

  #start(program: string, launch: ProgramLaunch): void {
    const tag = launch.environment[PROCESS_TAG_VARIABLE] ?? "";
    if (this.#stoppedTag !== undefined && tag.startsWith(this.#stoppedTag))
      return this.#emit({ kind: "programFailedToStart", program, reason: "it was stopped" });
    this.#tag = tag;
    this.#programs.start(program, launch);
  }

  #scheduleAdoption(program: string, pid: number): void {
    const tag = this.#tag;
    const adopt = () => {
      this.#adoptionTimers.set(program, null);
      this.#sendToWorkerLauncher({ kind: "adoptProgram", program, pid, tag });
    };
    if (this.#hasRequestedAdoption) this.#adoptionTimers.set(program, setTimeout(adopt, ADOPT_AFTER_MS));
    else adopt();
    this.#hasRequestedAdoption = true;
  }
}
