import { attemptProcessTag, type AttemptId } from "../../model/ids.ts";
import type { ProgramEvent, ProgramLaunch, ProgramReport, ProgramRequest } from "../../protocol/messages.ts";
import type { ProcessExit } from "../../model/attempts/process-exit.ts";
import { createTaskDriver } from "../../system/drivers/create-driver.ts";
import type { ProgramHandle, TaskDriver } from "../../system/drivers/task-driver.ts";
import { OWN_PROCESS_MARKS } from "../../system/processes/marks.ts";
import { deferred } from "../../util/deferred.ts";
import { LauncherDriver } from "./launcher-driver.ts";

/** How long after a program's exit its pid is assumed not to have been reused. */
const PID_REUSE_GRACE_MS = 1000;

export interface LaunchedProgram extends ProgramHandle {
  /** Resolves to null once the program runs, or to the reason why it could not start. */
  startError: Promise<string | null>;
  exit: Promise<ProcessExit>;
  /** The program's pid, which is also its session's id. Empty once the system may have reused the pid. */
  rootPids(): number[];
}

/** Chooses a runner's task driver, starts the runner's programs with it, and stops them when the worker asks. */
export class ProgramSupervisor {
  readonly driver: TaskDriver;
  readonly #launcher: LauncherDriver;
  readonly #jobTag: string;
  readonly #startsProgramsItself: boolean;
  #latestTag = "";
  /** Programs whose tag starts with this are refused. */
  #stoppedTag: string | undefined;

  /**
   * A runner that holds no buffers and runs no user code starts programs itself, which saves eight messages for
   * each.
   */
  constructor(jobTag: string, startsProgramsItself: boolean, sendToLauncher: (request: ProgramRequest) => void) {
    this.#jobTag = jobTag;
    this.#startsProgramsItself = startsProgramsItself;
    this.#launcher = new LauncherDriver(sendToLauncher);
    this.driver = startsProgramsItself ? createTaskDriver({ guardian: this.#launcher }) : this.#launcher;
  }

  launch(launch: ProgramLaunch): LaunchedProgram {
    const startError = deferred<string | null>();
    const exit = deferred<ProcessExit>();
    let pid: number | undefined;
    let exitedAtMs = Infinity;
    const onEvent = (event: ProgramEvent) => {
      switch (event.kind) {
        case "started":
          pid = event.pid;
          return startError.resolve(null);
        case "failedToStart":
          return startError.resolve(event.reason);
        case "exited":
          exitedAtMs = performance.now();
          return exit.resolve(event.exit);
      }
    };
    const handle = this.#start(launch, onEvent);
    return {
      startError: startError.promise,
      exit: exit.promise,
      rootPids: () => (pid === undefined || performance.now() - exitedAtMs > PID_REUSE_GRACE_MS ? [] : [pid]),
      release: () => handle?.release(),
    };
  }

  handleReport(report: ProgramReport): void {
    this.#launcher.handleReport(report);
  }

  /** Asks an attempt's processes to end. An attempt that has not started its program yet never will. */
  terminate(attempt: AttemptId, graceMs: number): void {
    const tag = attemptProcessTag(this.#jobTag, attempt);
    this.#stoppedTag = tag;
    this.driver.terminate({ tag, marks: this.#startsProgramsItself ? OWN_PROCESS_MARKS : [] }, graceMs);
  }

  /** Starts no more programs, and kills the latest attempt's processes unless they are the launcher's to kill. */
  async close(): Promise<void> {
    this.#stoppedTag = "";
    if (this.#startsProgramsItself && this.#latestTag)
      await this.driver.kill({ tag: this.#latestTag, marks: OWN_PROCESS_MARKS });
  }

  #start(launch: ProgramLaunch, onEvent: (event: ProgramEvent) => void): ProgramHandle | null {
    if (this.#stoppedTag !== undefined && launch.tag.startsWith(this.#stoppedTag)) {
      onEvent({ kind: "failedToStart", reason: "it was stopped" });
      return null;
    }
    this.#latestTag = launch.tag;
    return this.driver.start(launch, onEvent);
  }
}
