import { deferred, type Deferred } from "../../util/deferred.ts";
import type { ProcessExit, ProgramEvent, ProgramLaunch, ProgramRequest } from "../../protocol/messages.ts";

export interface LaunchedProgram {
  /** Resolves to null once it runs, or to the reason why it could not start. */
  startError: Promise<string | null>;
  exit: Promise<ProcessExit>;
  /** The program's pid, which is also its session's id. Empty once the system may have reused the pid. */
  rootPids(): number[];
  /** Kills whatever is left of its process group. */
  release(): void;
}

interface PendingLaunch {
  startError: Deferred<string | null>;
  exit: Deferred<ProcessExit>;
  pid?: number;
  exitedAtMs?: number;
}

/** How long after a program's exit its pid is taken not to have been used again. */
const PID_REUSE_GRACE_MS = 1000;

/** Asks a launcher for programs. A runner with a sort buffer is too large to fork quickly. */
export class LauncherClient {
  readonly #send: (request: ProgramRequest) => void;
  readonly #pendingLaunches = new Map<string, PendingLaunch>();
  #nextProgramNumber = 0;

  constructor(send: (request: ProgramRequest) => void) {
    this.#send = send;
  }

  launch(launch: ProgramLaunch): LaunchedProgram {
    const program = `${process.pid}.${this.#nextProgramNumber++}`;
    const pendingLaunch: PendingLaunch = { startError: deferred<string | null>(), exit: deferred<ProcessExit>() };
    this.#pendingLaunches.set(program, pendingLaunch);
    this.#send({ kind: "startProgram", program, launch });
    let released = false;
    return {
      startError: pendingLaunch.startError.promise,
      exit: pendingLaunch.exit.promise,
      rootPids: () => {
        const { pid, exitedAtMs = Infinity } = pendingLaunch;
        return pid === undefined || performance.now() - exitedAtMs > PID_REUSE_GRACE_MS ? [] : [pid];
      },
      release: () => {
        if (!released) this.#send({ kind: "releaseProgram", program });
        released = true;
      },
    };
  }

  handleEvent(event: ProgramEvent): void {
    const pendingLaunch = this.#pendingLaunches.get(event.program)!;
    if (event.kind === "programStarted") pendingLaunch.pid = event.pid;
    else pendingLaunch.exitedAtMs = performance.now();
    if (event.kind === "programExited") pendingLaunch.exit.resolve(event.exit);
    else pendingLaunch.startError.resolve(event.kind === "programFailedToStart" ? event.reason : null);
    if (event.kind !== "programStarted") this.#pendingLaunches.delete(event.program);
  }
}
