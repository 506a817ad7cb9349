import { spawn, type ChildProcess } from "node:child_process";
import { deferred, type Deferred } from "../../util/deferred.ts";
import type { Account, ProgramEvent, ProgramRequest } from "../../protocol/messages.ts";
import { packageFile } from "../../system/package-files.ts";
import { SilenceTimer } from "../../util/silence-timer.ts";
import { helperEnvironment } from "../environment.ts";
import type { FromLauncher, ToLauncher } from "./launcher/protocol.ts";
import { markedNode } from "../../system/processes/marks.ts";
import { endProcessTrees, killGroup } from "../../system/processes/trees.ts";

const ANSWER_MS = 10_000;

/** Whoever asked for a program. */
export interface ProgramOwner {
  hear(event: ProgramEvent): void;
  /** The launcher died, so nothing more will be heard. */
  orphan(): void;
}

/** The worker's side of its launcher. If the launcher dies, its programs are killed and another takes its place. */
export class LauncherLink {
  readonly #programs = new Map<string, { owner: ProgramOwner; pid?: number }>();
  readonly #guarded = new Set<number>();
  readonly #endings = new Map<string, { done: Deferred<void>; marks: string[] }>();
  readonly #account: Account | null;
  #child: ChildProcess | null = null;
  #gone = deferred();

  /** Null for the worker's own account, whose launcher starts just after the first runner, which is needed sooner. */
  constructor(account: Account | null) {
    this.#account = account;
    if (account) this.#start();
  }

  forward(request: ProgramRequest, owner: ProgramOwner): void {
    if (request.kind === "startProgram") this.#programs.set(request.program, { owner });
    this.#send(request);
  }

  guard(pid: number): void {
    this.#send({ kind: "guard", pid });
    this.#guarded.add(pid);
  }

  unguard(pid: number): void {
    if (this.#guarded.delete(pid) && this.#child) this.#send({ kind: "unguard", pid });
  }

  watchRunner(jobTag: string, marks: string[]): void {
    this.#send({ kind: "watchRunner", tag: jobTag, marks });
  }

  endTagged(tag: string, marks: string[] = []): Promise<void> {
    const ending = this.#endings.get(tag) ?? { done: deferred(), marks };
    this.#endings.set(tag, ending);
    this.#send({ kind: "endTagged", tag, marks });
    // A task can stop its launcher, which shares its account. Without it, the worker does the killing itself.
    const child = this.#child;
    const silence = new SilenceTimer(ANSWER_MS, () => child?.kill("SIGKILL"));
    return ending.done.promise.finally(() => silence.stop());
  }

  async close(): Promise<void> {
    if (this.#child?.connected) this.#child.disconnect();
    this.#child?.kill("SIGCONT");
    if (this.#child) await this.#gone.promise;
  }

  #send(message: ToLauncher): void {
    const child = this.#child ?? this.#start();
    if (child.connected) child.send(message, () => {}); // A failure to start or to send is followed by its end.
  }

  #start(): ChildProcess {
    const account = this.#account ? [JSON.stringify(this.#account)] : [];
    const { file, args, env, marks } = markedNode(
      [packageFile("bin/launcher.js"), ...account],
      helperEnvironment(),
    );
    const child = (this.#child = spawn(file, args, {
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      detached: true, // Out of reach of the terminal's signals, and of a kill of the worker's group.
      cwd: "/",
      env,
    }));
    this.#gone = deferred();
    child.on("message", (message: FromLauncher) => this.#hear(message));
    for (const event of ["error", "exit"]) child.on(event, () => this.#child === child && this.#bury(marks));
    for (const pid of this.#guarded) this.#send({ kind: "guard", pid });
    return child;
  }

  #hear(message: FromLauncher): void {
    if (message.kind === "taggedEnded") {
      this.#endings.get(message.tag)?.done.resolve();
      this.#endings.delete(message.tag);
      return;
    }
    const program = this.#programs.get(message.program);
    if (!program) return;
    if (message.kind === "programStarted") program.pid = message.pid;
    else this.#programs.delete(message.program);
    program.owner.hear(message);
  }

  #bury(ownMarks: string[]): void {
    const programs = [...this.#programs.values()];
    const hasCrashed = this.#child?.exitCode !== 0;
    this.#child = null;
    this.#programs.clear();
    if (hasCrashed) void endProcessTrees({ marks: ownMarks });
    for (const [tag, { done, marks }] of this.#endings)
      void endProcessTrees({ tag, marks }).then(() => done.resolve());
    this.#endings.clear();
    for (const { owner, pid } of programs) {
      if (pid !== undefined) killGroup(pid);
      owner.orphan();
    }
    this.#gone.resolve();
  }
}
