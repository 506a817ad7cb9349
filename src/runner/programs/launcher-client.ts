import { deferred, type Deferred } from "../../util/deferred.ts";
import type { Exit, ProgramEvent, ProgramLaunch, ProgramRequest } from "../../protocol/messages.ts";

export interface Launched {
  /** Resolves to null once it runs, or to the reason why it could not start. */
  refusal: Promise<string | null>;
  exit: Promise<Exit>;
  /** The program's pid, which is also its session's id. Empty once the system may have reused the pid. */
  roots(): number[];
  /** Kills whatever is left of its process group. */
  release(): void;
}

interface Answers {
  refusal: Deferred<string | null>;
  exit: Deferred<Exit>;
  pid?: number;
  exitedAtMs?: number;
}

/** How long after a program's exit its pid is taken not to have been used again. */
const PID_TRUSTED_MS = 1000;

/** Asks a launcher for programs. A runner with a sort buffer is too large to fork quickly. */
export class LauncherClient {
  readonly #send: (request: ProgramRequest) => void;
  readonly #waiting = new Map<string, Answers>();
  #serial = 0;

  constructor(send: (request: ProgramRequest) => void) {
    this.#send = send;
  }

  launch(launch: ProgramLaunch): Launched {
    const program = `${process.pid}.${this.#serial++}`;
    const answers: Answers = { refusal: deferred<string | null>(), exit: deferred<Exit>() };
    this.#waiting.set(program, answers);
    this.#send({ kind: "startProgram", program, launch });
    let released = false;
    return {
      refusal: answers.refusal.promise,
      exit: answers.exit.promise,
      roots: () => {
        const { pid, exitedAtMs = Infinity } = answers;
        return pid === undefined || performance.now() - exitedAtMs > PID_TRUSTED_MS ? [] : [pid];
      },
      release: () => {
        if (!released) this.#send({ kind: "releaseProgram", program });
        released = true;
      },
    };
  }

  receive(event: ProgramEvent): void {
    const answers = this.#waiting.get(event.program)!;
    if (event.kind === "programStarted") answers.pid = event.pid;
    else answers.exitedAtMs = performance.now();
    if (event.kind === "programExited") answers.exit.resolve(event.exit);
    else answers.refusal.resolve(event.kind === "programRefused" ? event.reason : null);
    if (event.kind !== "programStarted") this.#waiting.delete(event.program);
  }
}
