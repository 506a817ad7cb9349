import { PROCESS_TAG } from "../../model/ids.ts";
import type { ProgramEvent, ProgramLaunch, ProgramRequest } from "../../protocol/messages.ts";
import { OWN_MARKS } from "../../system/processes/marks.ts";
import { Programs } from "../../system/processes/programs.ts";

/** Telling the launcher of a program costs about as much as running a short one. */
const ADOPT_AFTER_MS = 10;

/**
 * A command job's runner holds no buffers and runs no user code, so it starts its programs itself, which saves eight
 * messages for each. The worker's launcher hears of the first and of any that lasts, in case this process is killed.
 */
export class OwnLauncher {
  readonly #programs: Programs;
  readonly #hear: (event: ProgramEvent) => void;
  readonly #tellLauncher: (request: ProgramRequest) => void;
  /** Null once it has been adopted. */
  readonly #adoptions = new Map<string, NodeJS.Timeout | null>();
  #isKnown = false;
  #tag = "";
  #stoppedTag: string | undefined;

  constructor(hear: (event: ProgramEvent) => void, tellLauncher: (request: ProgramRequest) => void) {
    this.#hear = hear;
    this.#tellLauncher = tellLauncher;
    this.#programs = new Programs((event) => {
      if (event.kind === "programStarted" && this.#tag) this.#arrangeAdoption(event.program, event.pid);
      hear(event);
    });
  }

  handle(request: ProgramRequest): void {
    const { program } = request;
    if (request.kind === "startProgram") return this.#start(program, request.launch);
    const adoption = this.#adoptions.get(program);
    this.#adoptions.delete(program);
    this.#programs.release(program);
    if (adoption === null) this.#tellLauncher(request);
    else clearTimeout(adoption);
  }

  /** An attempt that has not started its program yet never will. */
  terminate(tag: string, graceMs: number): void {
    this.#stoppedTag = tag;
    this.#programs.terminate(tag, OWN_MARKS, graceMs);
  }

  /** Ends the last attempt's processes, and starts no more. */
  async close(): Promise<void> {
    this.#stoppedTag = "";
    if (this.#tag) await this.#programs.endTagged(this.#tag, OWN_MARKS);
  }

  #start(program: string, launch: ProgramLaunch): void {
    const tag = launch.environment[PROCESS_TAG] ?? "";
    if (this.#stoppedTag !== undefined && tag.startsWith(this.#stoppedTag))
      return this.#hear({ kind: "programRefused", program, reason: "it was stopped" });
    this.#tag = tag;
    this.#programs.start(program, launch);
  }

  #arrangeAdoption(program: string, pid: number): void {
    const tag = this.#tag;
    const adopt = () => {
      this.#adoptions.set(program, null);
      this.#tellLauncher({ kind: "adoptProgram", program, pid, tag });
    };
    if (this.#isKnown) this.#adoptions.set(program, setTimeout(adopt, ADOPT_AFTER_MS));
    else adopt();
    this.#isKnown = true;
  }
}
