import { spawn, type ChildProcess } from "node:child_process";
import type { OsAccount, ProgramReport, ProgramRequest } from "../../protocol/messages.ts";
import { createTaskDriver } from "../../system/drivers/create-driver.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { buildMarkedNodeCommand } from "../../system/processes/marks.ts";
import { killProcessGroup, killProcessTrees } from "../../system/processes/trees.ts";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import { helperEnvironment } from "../environment.ts";
import type { LauncherToWorkerMessage, WorkerToLauncherMessage } from "./protocol.ts";

const REPLY_TIMEOUT_MS = 10_000;

/** The runner that asked for a program. */
export interface ProgramOwner {
  handleProgramReport(report: ProgramReport): void;
  /** The launcher died, so no more reports will come. */
  handleLauncherDeath(): void;
}

/** The worker's side of its launcher. If the launcher dies, its programs are killed and another takes its place. */
export class LauncherProcess {
  /** The programs whose last event has not come, by their ids. */
  readonly #programs = new Map<string, { owner: ProgramOwner; pid?: number }>();
  readonly #guardedPids = new Set<number>();
  /** The kills that the launcher has not confirmed, by their tags. */
  readonly #pendingKills = new Map<string, { done: Deferred<void>; marks: string[] }>();
  readonly #account: OsAccount | null;
  #child: ChildProcess | null = null;
  #exited = deferred();

  /** `account` is null for the worker's own. That launcher starts lazily, so that the first runner starts before it. */
  constructor(account: OsAccount | null) {
    this.#account = account;
    if (account) this.#start();
  }

  forward(request: ProgramRequest, owner: ProgramOwner): void {
    if (request.kind === "startProgram") this.#programs.set(request.program, { owner });
    this.#send(request);
  }

  /** Has the launcher kill a process group if the worker dies. */
  guard(pid: number): void {
    this.#send({ kind: "guard", pid });
    this.#guardedPids.add(pid);
  }

  unguard(pid: number): void {
    const wasGuarded = this.#guardedPids.delete(pid);
    if (wasGuarded && this.#child) this.#send({ kind: "unguard", pid });
  }

  /** Has the launcher kill the processes with a runner's marks if the worker dies. */
  watchRunner(jobTag: string, marks: string[]): void {
    this.#send({ kind: "watchRunner", tag: jobTag, marks });
  }

  /** Resolves once the processes with this tag prefix or one of the marks have gone. */
  killTasks(tag: string, marks: string[] = []): Promise<void> {
    const pendingKill = this.#pendingKills.get(tag) ?? { done: deferred(), marks };
    this.#pendingKills.set(tag, pendingKill);
    this.#send({ kind: "killTasks", tag, marks });
    // A task can suspend its launcher, which shares its account. The worker then kills both itself.
    const child = this.#child;
    const watchdog = new WatchdogTimer(REPLY_TIMEOUT_MS, () => child?.kill("SIGKILL"));
    return pendingKill.done.promise.finally(() => watchdog.stop());
  }

  async close(): Promise<void> {
    if (this.#child?.connected) this.#child.disconnect();
    this.#child?.kill("SIGCONT");
    if (this.#child) await this.#exited.promise;
  }

  #send(message: WorkerToLauncherMessage): void {
    const child = this.#child ?? this.#start();
    if (child.connected) child.send(message, () => {}); // A failure to start or to send is followed by the exit.
  }

  #start(): ChildProcess {
    const accountArgs = this.#account ? [JSON.stringify(this.#account)] : [];
    const { file, args, env, marks } = buildMarkedNodeCommand(
      [packageFilePath("bin/launcher.js"), ...accountArgs],
      helperEnvironment(),
    );
    const child = spawn(file, args, {
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      detached: true, // Neither the terminal's signals nor a kill of the worker's group may reach the launcher.
      cwd: "/",
      env,
    });
    this.#child = child;
    this.#exited = deferred();
    const onEnd = () => {
      if (this.#child === child) this.#handleExit(marks);
    };
    child.on("message", (message: LauncherToWorkerMessage) => this.#handleMessage(message));
    child.on("error", onEnd);
    child.on("exit", onEnd);
    for (const pid of this.#guardedPids) this.#send({ kind: "guard", pid });
    return child;
  }

  #handleMessage(message: LauncherToWorkerMessage): void {
    if (message.kind === "tasksKilled") {
      this.#pendingKills.get(message.tag)?.done.resolve();
      this.#pendingKills.delete(message.tag);
      return;
    }
    const program = this.#programs.get(message.program);
    if (!program) return;
    if (message.event.kind === "started") program.pid = message.event.pid;
    else this.#programs.delete(message.program);
    program.owner.handleProgramReport(message);
  }

  /**
   * Handles the launcher's exit: kills the programs that it left, and completes the kills that it had not confirmed.
   */
  #handleExit(launcherMarks: string[]): void {
    const programs = [...this.#programs.values()];
    const hasCrashed = this.#child?.exitCode !== 0;
    this.#child = null;
    this.#programs.clear();
    if (hasCrashed) void killProcessTrees({ marks: launcherMarks });
    const driver = createTaskDriver();
    for (const [tag, { done, marks }] of this.#pendingKills) void driver.kill({ tag, marks }).then(done.resolve);
    this.#pendingKills.clear();
    for (const { owner, pid } of programs) {
      if (pid !== undefined) killProcessGroup(pid);
      owner.handleLauncherDeath();
    }
    this.#exited.resolve();
  }
}
