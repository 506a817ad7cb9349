import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { deferred, unlessAborted } from "../util/deferred.ts";
import { errorFromFailure, HowdahError } from "../model/errors.ts";
import { describeExit } from "../model/attempts/process-exit.ts";
import type { OsAccount } from "../protocol/messages.ts";
import { packageFilePath } from "../system/package-files.ts";
import { WatchdogTimer } from "../util/watchdog-timer.ts";
import { formatDuration } from "../util/text.ts";
import { waitForSpawnTurn } from "../system/processes/spawn-queue.ts";
import { executeFetcherRequest } from "./fetcher/execute.ts";
import type {
  FetcherCallbacks,
  FromFetcher,
  FetcherRequest,
  FetcherResult,
  ToFetcher,
} from "./fetcher/protocol.ts";
import { MAX_FETCH_BACKOFF_MS } from "./fetcher/retries.ts";
import { proxyEnvironment } from "../net/proxy.ts";

/** One that is stuck on a dead mount cannot be waited for. It has been killed, so it will write nothing more. */
const EXIT_WAIT_MS = 5000;

export interface FetcherProcessOptions {
  environment: Record<string, string>;
  /** Kills a fetcher if the worker dies. */
  guard: { guard(pid: number): void; unguard(pid: number): void };
}

export interface FetcherCall<TRequest extends FetcherRequest> {
  request: TRequest;
  /** A fetch fills it. */
  folder: string;
  /** Null for the worker's own. */
  account: OsAccount | null;
  /** For what is too small to be worth a process, and needs nobody's rights. */
  isInline: boolean;
  callbacks: FetcherCallbacks;
}

/** When this settles, however it does, nothing is writing any more. */
export function runFetcher<TRequest extends FetcherRequest>(
  call: FetcherCall<TRequest>,
  options: FetcherProcessOptions,
): Promise<FetcherResult<TRequest>> {
  return call.isInline
    ? executeFetcherRequest(call.request, call.folder, call.callbacks)
    : (runInChildProcess(call, options) as Promise<FetcherResult<TRequest>>);
}

/** It starts inside its folder and only then drops its rights, so it can write where no task of its account can reach. */
async function runInChildProcess(
  { request, folder, account, callbacks }: FetcherCall<FetcherRequest>,
  { environment, guard }: FetcherProcessOptions,
): Promise<FetcherResult<FetcherRequest>> {
  await waitForSpawnTurn();
  callbacks.signal.throwIfAborted();
  const child = spawn(process.execPath, [packageFilePath("bin/fetcher.js")], {
    cwd: folder,
    env: { ...environment, ...proxyEnvironment() },
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    detached: true,
  });
  const [outcome, exited] = [deferred<FetcherResult<FetcherRequest>>(), deferred()];
  const send = (message: ToFetcher) => child.connected && child.send(message, () => {});
  const fail = (what: string) =>
    outcome.reject(
      new HowdahError("DOWNLOAD_FAILED", `The process that fetches the job's files ${what}.`, {
        remedy: "Check the source and its disk, then run the job again.",
      }),
    );

  // It sees to a source that stalls itself. This is for when it cannot, because it is stopped or stuck.
  const limitMs = 2 * request.stallMs + MAX_FETCH_BACKOFF_MS;
  let isAwaitingReply = false;
  const silence: WatchdogTimer = new WatchdogTimer(limitMs, () =>
    isAwaitingReply ? silence.reset() : fail(`made no progress for ${formatDuration(limitMs)}`),
  );
  const answer = (question: Promise<unknown>) => {
    isAwaitingReply = true;
    question.then((reply) => ((isAwaitingReply = false), silence.reset(), send({ answer: reply })), outcome.reject);
  };
  child.on("message", (message: FromFetcher) => {
    silence.reset();
    if (message.kind === "room") answer(callbacks.requestSpace(message.least, message.most));
    else if (message.kind === "route") answer(callbacks.nextRoute(message.lastWasRefused));
    else if (message.kind === "progress") callbacks.progress(message.receivedBytes);
    else if (message.kind === "retrying") callbacks.onRetry(message.reason);
    else if (message.kind === "done") outcome.resolve(message.result);
    else outcome.reject(errorFromFailure(message.failure));
  });
  child.on("error", (error) => (fail(`could not be started: ${error.message}`), exited.resolve()));
  child.on("exit", (code, signal) => (fail(describeExit({ code, signal })), exited.resolve()));
  if (child.pid !== undefined) guard.guard(child.pid);
  send({ order: request, account });
  try {
    return await unlessAborted(outcome.promise, callbacks.signal);
  } finally {
    silence.stop();
    child.removeAllListeners("message").kill("SIGKILL");
    await Promise.race([exited.promise, sleep(EXIT_WAIT_MS, undefined, { ref: false })]);
    if (child.pid !== undefined) guard.unguard(child.pid);
  }
}
