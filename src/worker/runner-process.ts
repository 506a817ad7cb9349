import type { ChildProcess } from "node:child_process";
import { deferred, unlessAborted, type Deferred } from "../util/deferred.ts";
import { HowdahError } from "../model/errors.ts";
import { describeExit } from "../model/exits.ts";
import type { AttemptNews, FromRunner, ProgramEvent, ToRunner } from "../protocol/messages.ts";
import { SilenceTimer } from "../util/silence-timer.ts";
import type { Outcome } from "../model/work.ts";
import type { LauncherLink, ProgramOwner } from "./drivers/launcher-link.ts";
import { startRunner } from "./runner-start.ts";
import { killGroup } from "../system/processes/trees.ts";

const LEAVING_MS = 5000;
const STDERR_TAIL_CHARACTERS = 2000;

/** The worker's side of one runner. */
export class RunnerProcess implements ProgramOwner {
  /** All that descends from it has them. */
  readonly marks: string[];
  readonly #child: ChildProcess;
  readonly #guardian: LauncherLink;
  readonly #gone = deferred();
  #current: { outcome: Deferred<Outcome>; onNews: (news: AttemptNews) => void } | null = null;
  #launcher: LauncherLink | undefined;
  #death: HowdahError | null = null;
  #stderr = "";
  #startsPrograms = false;
  #isReusable = true;

  /** The guardian kills it if the worker dies. */
  constructor(guardian: LauncherLink) {
    this.#guardian = guardian;
    const { child, marks } = startRunner();
    this.#child = child;
    this.marks = marks;
    if (child.pid !== undefined) guardian.guard(child.pid);
    child.stderr?.on(
      "data",
      (text: Buffer) => (this.#stderr = (this.#stderr + text.toString()).slice(-STDERR_TAIL_CHARACTERS)),
    );
    child.on("message", (message: FromRunner) => {
      if (message.kind === "adoptProgram" || message.kind === "releaseProgram")
        this.#launcher?.forward(message, this);
      else if (this.#death)
        return; // Its programs are being ended, and it must not start another.
      else if (message.kind === "startProgram") this.#launcher?.forward(message, this);
      else if (message.kind === "retire") this.#isReusable = false;
      else if (message.kind === "ended") this.#current?.outcome.resolve(message.outcome);
      else this.#current?.onNews(message);
    });
    const bury = (how: string) => {
      this.#die(`The process that ran the task ${how}.`);
      if (child.pid !== undefined) guardian.unguard(child.pid);
      this.#gone.resolve();
    };
    child.on("error", (error) => bury(`could not be started: ${error.message}`));
    child.on("close", (code, signal) => bury(describeExit({ code, signal })));
  }

  get isAlive(): boolean {
    return this.#death === null;
  }

  /** False once a task has left something in it that the next must not meet. */
  get isReusable(): boolean {
    return this.#isReusable;
  }

  /** Gives it its one job, and the launcher for that job's programs. */
  assign(job: ToRunner & { kind: "job" }, launcher: LauncherLink): void {
    this.#launcher = launcher;
    this.#startsPrograms = job.job.spec.kind === "command";
    // It must outlive its worker for a moment, to end them.
    if (this.#startsPrograms) this.#guardian.unguard(this.#child.pid!);
    launcher.watchRunner(job.tag, this.marks);
    this.send(job);
  }

  send(message: ToRunner): void {
    if (this.#child.connected) this.#child.send(message, () => {}); // A failure to send is followed by its exit.
  }

  /** Rejects if the runner dies or the signal fires. The runner must then be killed. */
  async run(
    order: ToRunner & { kind: "run" },
    onNews: (news: AttemptNews) => void,
    signal: AbortSignal,
  ): Promise<Outcome> {
    signal.throwIfAborted();
    if (this.#death) throw this.#death;
    const outcome = deferred<Outcome>();
    this.#current = { outcome, onNews };
    try {
      this.send(order);
      return await unlessAborted(outcome.promise, signal);
    } finally {
      this.#current = null;
    }
  }

  /** One that starts its own programs has a moment to end them, since it alone may know of the latest. */
  async kill(): Promise<void> {
    this.#die("The process that ran the task was stopped.");
    const child = this.#child;
    const destroy = () =>
      child.pid !== undefined && child.exitCode === null && child.signalCode === null && killGroup(child.pid);
    const late = this.#startsPrograms && child.kill("SIGTERM") ? new SilenceTimer(LEAVING_MS, destroy) : null;
    if (late) child.kill("SIGCONT");
    else destroy();
    await this.#gone.promise;
    late?.stop();
  }

  hear(event: ProgramEvent): void {
    this.send(event);
  }

  orphan(): void {
    this.#die("The process that starts the task's programs died.");
  }

  #die(message: string): void {
    this.#death ??= new HowdahError("RUNNER_DIED", message, {
      remedy: "If the machine is short of memory, run fewer tasks at a time with --slots N.",
      stderr: this.#stderr.trim(),
    });
    this.#current?.outcome.reject(this.#death);
  }
}
