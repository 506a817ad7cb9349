import { spawn, type ChildProcess } from "node:child_process";
import { deferred, type Deferred } from "../../util/deferred.ts";
import type { OsAccount, ProgramEvent, ProgramRequest } from "../../protocol/messages.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import { helperEnvironment } from "../environment.ts";
import type { LauncherToWorkerMessage, WorkerToLauncherMessage } from "./launcher/protocol.ts";
import { buildMarkedNodeCommand } from "../../system/processes/marks.ts";
import { killProcessTrees, killProcessGroup } from "../../system/processes/trees.ts";

const REPLY_TIMEOUT_MS = 10_000;

/** Whoever asked for a program. */
export interface ProgramOwner {
  handleProgramEvent(event: ProgramEvent): void;
  /** The launcher died, so nothing more will be heard. */
  handleLauncherDeath(): void;
}

/** The worker's side of its launcher. If the launcher dies, its programs are killed and another takes its place. */
export class LauncherProcess {
  readonly #programs = new Map<string, { owner: ProgramOwner; pid?: number }>();
  readonly #guardedPids = new Set<number>();
  readonly #pendingKills = new Map<string, { done: Deferred<void>; marks: string[] }>();
  readonly #account: OsAccount | null;
  #child: ChildProcess | null = null;
  #exited = deferred();

  /** Null for the worker's own account, whose launcher starts just after the first runner, which is needed sooner. */
  constructor(account: OsAccount | null) {
    this.#account = account;
    if (account) this.#start();
  }

  forward(request: ProgramRequest, owner: ProgramOwner): void {
    if (request.kind === "startProgram") this.#programs.set(request.program, { owner });
    this.#send(request);
  }

  guard(pid: number): void {
    this.#send({ kind: "guard", pid });
    this.#guardedPids.add(pid);
  }

  unguard(pid: number): void {
    if (this.#guardedPids.delete(pid) && this.#child) this.#send({ kind: "unguard", pid });
  }

  watchRunner(jobTag: string, marks: string[]): void {
    this.#send({ kind: "watchRunner", tag: jobTag, marks });
  }

  killTagged(tag: string, marks: string[] = []): Promise<void> {
    const pendingKill = this.#pendingKills.get(tag) ?? { done: deferred(), marks };
    this.#pendingKills.set(tag, pendingKill);
    this.#send({ kind: "endTagged", tag, marks });
    // A task can stop its launcher, which shares its account. Without it, the worker does the killing itself.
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
    if (child.connected) child.send(message, () => {}); // A failure to start or to send is followed by its end.
  }

  #start(): ChildProcess {
    const account = this.#account ? [JSON.stringify(this.#account)] : [];
    const { file, args, env, marks } = buildMarkedNodeCommand(
      [packageFilePath("bin/launcher.js"), ...account],
      helperEnvironment(),
    );
    const child = (this.#child = spawn(file, args, {
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      detached: true, // Out of reach of the terminal's signals, and of a kill of the worker's group.
      cwd: "/",
      env,
    }));
    this.#exited = deferred();
    child.on("message", (message: LauncherToWorkerMessage) => this.#handleMessage(message));
    for (const event of ["error", "exit"]) child.on(event, () => this.#child === child && this.#handleExit(marks));
    for (const pid of this.#guardedPids) this.#send({ kind: "guard", pid });
    return child;
  }

  #handleMessage(message: LauncherToWorkerMessage): void {
    if (message.kind === "taggedEnded") {
      this.#pendingKills.get(message.tag)?.done.resolve();
      this.#pendingKills.delete(message.tag);
      return;
    }
    const program = this.#programs.get(message.program);
    if (!program) return;
    if (message.kind === "programStarted") program.pid = message.pid;
    else this.#programs.delete(message.program);
    program.owner.handleProgramEvent(message);
  }

  #handleExit(ownMarks: string[]): void {
    const programs = [...this.#programs.values()];
    const hasCrashed = this.#child?.exitCode !== 0;
    this.#child = null;
    this.#programs.clear();
    if (hasCrashed) void killProcessTrees({ marks: ownMarks });
    for (const [tag, { done, marks }] of this.#pendingKills)
      void killProcessTrees({ tag, marks }).then(() => done.resolve());
    this.#pendingKills.clear();
    for (const { owner, pid } of programs) {
      if (pid !== undefined) killProcessGroup(pid);
      owner.handleLauncherDeath();
    }
    this.#exited.resolve();
  }
}
