// One JVM that runs a job's attempts one after another. Its main class is java/howdah/task/TaskMain.java.

import { setImmediate as nextTurn } from "node:timers/promises";
import { serveBridge, type BridgeCalls } from "../../../jvm/bridge.ts";
import type { BridgeValue } from "../../../jvm/value-codec.ts";
import type { CounterList } from "../../../model/counters.ts";
import { KiB } from "../../../model/limits.ts";
import type { ProgramLaunch } from "../../../protocol/messages.ts";
import { deferred, type Deferred } from "../../../util/deferred.ts";
import type { AttemptReporter } from "../../attempt-reporter.ts";
import type { NamedPipePool } from "../../programs/named-pipe-pool.ts";
import { PipeReader, PipeWriter } from "../../programs/pipes.ts";
import { StderrLog } from "../../programs/stderr-log.ts";
import type { TaskProcesses, TaskProgram } from "../../programs/task-processes.ts";
import { javaStartError, jvmExitError, taskExceptionError } from "./errors.ts";

const PIPE_READ_BYTES = 64 * KiB;

export type JvmLaunch = Pick<ProgramLaunch, "file" | "argv" | "directory" | "environment" | "umask">;

/** What the adapter reports for an attempt that succeeded. */
export interface JvmTaskResult {
  isJvmReusable: boolean;
  /** From a map or a reduce. */
  counters?: CounterList;
  /** From the plan. `offset` is a split's position in job.split, and `bytes` is the size of its input. */
  splits?: { offset: number; bytes: number; hosts: string[] }[];
}

export interface JvmTask {
  description: BridgeValue;
  /** The calls that the attempt may make. An error from one of these ends the attempt, whatever the job's code catches. */
  taskCalls: BridgeCalls;
  /** Further calls, whose errors become exceptions in the JVM. */
  storeCalls: BridgeCalls;
  reporter: AttemptReporter;
}

interface JvmPipes {
  replies: PipeWriter;
  requests: PipeReader;
  /** The JVM's stdout and stderr together. */
  output: PipeReader;
}

export class TaskJvm {
  readonly #processes: TaskProcesses;
  readonly #program: TaskProgram;
  readonly #pipePool: NamedPipePool;
  readonly #pipes: JvmPipes;
  /** Settles once all of the JVM's output has been read, after its exit. */
  readonly #outputRead: Promise<void>;
  #nextTask = deferred<BridgeValue>();
  #attempt: { calls: BridgeCalls; log: StderrLog; result: Deferred<JvmTaskResult> } | undefined;
  #isAlive = true;
  #stopping: Promise<void> | undefined;

  /** The JVM's output is read once `run` is called, which must be soon. */
  static async start(pipePool: NamedPipePool, processes: TaskProcesses, launch: JvmLaunch): Promise<TaskJvm> {
    // The bridge has pipes of its own, because a job's code and the JVM itself may write anything to stdout.
    const pipes = {
      replies: new PipeWriter(await pipePool.acquire()),
      requests: new PipeReader(await pipePool.acquire(), 0),
      output: new PipeReader(await pipePool.acquire(), 0),
    };
    const argv = [...launch.argv, pipes.replies.path, pipes.requests.path];
    const program = processes.launch({ ...launch, argv, pipes: [null, pipes.output.path, pipes.output.path] });
    const jvm = new TaskJvm(processes, program, pipePool, pipes);
    const startError = await program.startError;
    if (startError === null) return jvm;
    await jvm.stop();
    throw javaStartError(launch.file, startError);
  }

  private constructor(processes: TaskProcesses, program: TaskProgram, pipePool: NamedPipePool, pipes: JvmPipes) {
    this.#processes = processes;
    this.#program = program;
    this.#pipePool = pipePool;
    this.#pipes = pipes;
    const failAttempt = (error: unknown) => this.#attempt?.result.reject(error);
    const connection = {
      requests: readChunks(pipes.requests),
      sendReply: (bytes: Buffer) => pipes.replies.write(bytes),
    };
    serveBridge(connection, () => this.#currentCalls()).catch(failAttempt);
    this.#outputRead = this.#forwardOutput().catch(failAttempt);
    this.#watchForExit().catch(failAttempt);
  }

  get isAlive(): boolean {
    return this.#isAlive;
  }

  /** Runs one attempt. If this rejects, the caller must stop the JVM. */
  async run({ description, taskCalls, storeCalls, reporter }: JvmTask): Promise<JvmTaskResult> {
    const result = deferred<JvmTaskResult>();
    const log = new StderrLog(reporter, { protocol: null });
    const calls: BridgeCalls = {
      ...storeCalls,
      ...endAttemptOnError(taskCalls, result),
      taskSucceeded: async (reported: JvmTaskResult) => {
        await this.#drainOutput();
        result.resolve(reported);
      },
      taskFailed: async (stackTrace: string) => {
        await this.#drainOutput();
        await reporter.showStderr(Buffer.from(`${stackTrace.trimEnd()}\n`).toString("latin1"));
        result.reject(taskExceptionError(stackTrace, log.tail));
      },
    };
    this.#attempt = { calls, log, result };
    this.#nextTask.resolve(description);
    try {
      return await result.promise;
    } finally {
      this.#attempt = undefined;
    }
  }

  /** Kills the JVM and every process that it started. This is idempotent. */
  stop(): Promise<void> {
    this.#isAlive = false;
    this.#stopping ??= this.#program.end().finally(() => {
      for (const pipe of [this.#pipes.replies, this.#pipes.requests, this.#pipes.output])
        this.#pipePool.discard(pipe);
    });
    return this.#stopping;
  }

  #currentCalls(): BridgeCalls {
    const nextTask = async () => {
      const description = await this.#nextTask.promise;
      this.#nextTask = deferred();
      return description;
    };
    return { ...this.#attempt?.calls, nextTask };
  }

  async #forwardOutput(): Promise<void> {
    await this.#program.startError;
    await nextTurn(); // The first attempt begins in this turn.
    for await (const chunk of readChunks(this.#pipes.output)) await this.#attempt?.log.append(chunk);
  }

  /** Resolves once all that the JVM has written so far is in the attempt's log. */
  async #drainOutput(): Promise<void> {
    for (let idleTurns = 0; idleTurns < 2 && this.#isAlive;) {
      await nextTurn();
      idleTurns = this.#pipes.output.isWaitingForData ? idleTurns + 1 : 0;
    }
  }

  async #watchForExit(): Promise<void> {
    const exit = await this.#program.exit;
    this.#isAlive = false;
    this.#pipes.output.endAfterBufferedBytes();
    await this.#outputRead;
    if (this.#attempt) throw jvmExitError(exit, this.#processes.memoryLimitBytes, this.#attempt.log);
  }
}

async function* readChunks(pipe: PipeReader): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafeSlow(PIPE_READ_BYTES);
  for (let length = await pipe.read(buffer); length > 0; length = await pipe.read(buffer))
    yield Buffer.from(buffer.subarray(0, length));
}

function endAttemptOnError(calls: BridgeCalls, result: Deferred<JvmTaskResult>): BridgeCalls {
  const guarded = Object.entries(calls).map(([name, call]) => {
    const guardedCall = async (...args: never[]) => {
      try {
        return await call(...args);
      } catch (error) {
        result.reject(error);
        throw error;
      }
    };
    return [name, guardedCall];
  });
  return Object.fromEntries(guarded) as BridgeCalls;
}
