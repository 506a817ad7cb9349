import type { ChildProcess } from "node:child_process";
import { deferred, unlessAborted, type Deferred } from "../../util/deferred.ts";
import { HowdahError } from "../../model/errors.ts";
import { describeExit } from "../../model/attempts/process-exit.ts";
import type { RunnerToWorkerMessage, ProgramReport, WorkerToRunnerMessage } from "../../protocol/messages.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import type { AttemptOutcome, AttemptEvent } from "../../model/attempts/task-work.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import type { LauncherProcess, ProgramOwner } from "../launcher/launcher-process.ts";
import { startRunner } from "./runner-start.ts";
import { killProcessGroup } from "../../system/processes/trees.ts";

const TERMINATION_GRACE_MS = 5000;
const STDERR_TAIL_CHARACTERS = 2000;

/** The worker's side of one runner. */
export class RunnerProcess implements ProgramOwner {
  /** The marks that all of the runner's descendants inherit. See system/processes/marks.ts. */
  readonly marks: string[];
  readonly #child: ChildProcess;
  readonly #workerLauncher: LauncherProcess;
  readonly #exited = deferred();
  #currentAttempt: { outcome: Deferred<AttemptOutcome>; onEvent: (event: AttemptEvent) => void } | null = null;
  #launcher: LauncherProcess | undefined;
  #deathError: HowdahError | null = null;
  #stderrTail = "";
  #startsPrograms = false;
  #isReusable = true;

  /** `workerLauncher` kills the runner if the worker dies. */
  constructor(workerLauncher: LauncherProcess) {
    this.#workerLauncher = workerLauncher;
    const { child, marks } = startRunner();
    this.#child = child;
    this.marks = marks;
    if (child.pid !== undefined) workerLauncher.guard(child.pid);
    child.stderr?.on("data", (text: Buffer) => {
      this.#stderrTail = (this.#stderrTail + text.toString()).slice(-STDERR_TAIL_CHARACTERS);
    });
    child.on("message", (message: RunnerToWorkerMessage) => this.#handleMessage(message));
    const handleExit = (how: string) => {
      this.#markDead(`The process that ran the task ${how}.`);
      if (child.pid !== undefined) workerLauncher.unguard(child.pid);
      this.#exited.resolve();
    };
    child.on("error", (error) => handleExit(`could not be started: ${error.message}`));
    child.on("close", (code, signal) => handleExit(describeExit({ code, signal })));
  }

  get isAlive(): boolean {
    return this.#deathError === null;
  }

  /** False once a task has left state in the runner that the next task must not see. */
  get isReusable(): boolean {
    return this.#isReusable;
  }

  /** Gives the runner its one job, and the launcher for that job's programs. */
  assign(job: WorkerToRunnerMessage & { kind: "job" }, launcher: LauncherProcess): void {
    this.#launcher = launcher;
    this.#startsPrograms = traitsOf(job.job.spec).runnerStartsPrograms;
    // A runner that starts programs itself must outlive its worker for a moment, to end those programs.
    const { pid } = this.#child;
    if (this.#startsPrograms && pid !== undefined) this.#workerLauncher.unguard(pid);
    launcher.watchRunner(job.tag, this.marks);
    this.send(job);
  }

  send(message: WorkerToRunnerMessage): void {
    if (this.#child.connected) this.#child.send(message, () => {}); // A failure to send is followed by the exit.
  }

  /** Rejects if the runner dies or the signal fires. The runner must then be killed. */
  async run(
    command: WorkerToRunnerMessage & { kind: "run" },
    onEvent: (event: AttemptEvent) => void,
    signal: AbortSignal,
  ): Promise<AttemptOutcome> {
    signal.throwIfAborted();
    if (this.#deathError) throw this.#deathError;
    const outcome = deferred<AttemptOutcome>();
    this.#currentAttempt = { outcome, onEvent };
    try {
      this.send(command);
      return await unlessAborted(outcome.promise, signal);
    } finally {
      this.#currentAttempt = null;
    }
  }

  /**
   * Kills the runner. A runner that starts programs itself first gets time to end them: only it may know the latest.
   */
  async kill(): Promise<void> {
    this.#markDead("The process that ran the task was stopped.");
    const child = this.#child;
    const killNow = () => {
      const hasExited = child.exitCode !== null || child.signalCode !== null;
      if (child.pid !== undefined && !hasExited) killProcessGroup(child.pid);
    };
    let graceTimer: WatchdogTimer | undefined;
    const isTerminating = this.#startsPrograms ? child.kill("SIGTERM") : false;
    if (isTerminating) {
      graceTimer = new WatchdogTimer(TERMINATION_GRACE_MS, killNow);
      child.kill("SIGCONT"); // A suspended runner could not handle the SIGTERM.
    } else {
      killNow();
    }
    await this.#exited.promise;
    graceTimer?.stop();
  }

  handleProgramReport(report: ProgramReport): void {
    this.send(report);
  }

  handleLauncherDeath(): void {
    this.#markDead("The process that starts the task's programs died.");
  }

  #handleMessage(message: RunnerToWorkerMessage): void {
    if (message.kind === "adoptProgram" || message.kind === "releaseProgram" || message.kind === "terminateTask")
      return this.#launcher?.forward(message, this);
    if (this.#deathError) return; // The runner's programs are being ended, and it must not start another.
    if (message.kind === "startProgram") this.#launcher?.forward(message, this);
    else if (message.kind === "retire") this.#isReusable = false;
    else if (message.kind === "ended") this.#currentAttempt?.outcome.resolve(message.outcome);
    else this.#currentAttempt?.onEvent(message);
  }

  #markDead(message: string): void {
    this.#deathError ??= new HowdahError("RUNNER_DIED", message, {
      remedy: "If the machine is short of memory, run fewer tasks at a time with --slots N.",
      stderr: this.#stderrTail.trim(),
    });
    this.#currentAttempt?.outcome.reject(this.#deathError);
  }
}
