// The cache's side of a fetcher: runs one request in a child process, or inline when that is safe and cheaper.

import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { deferred, unlessAborted } from "../../util/deferred.ts";
import { errorFromFailure, HowdahError } from "../../model/errors.ts";
import { describeExit } from "../../model/attempts/process-exit.ts";
import type { OsAccount } from "../../protocol/messages.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import { formatDuration } from "../../util/text.ts";
import { waitForSpawnTurn } from "../../system/processes/spawn-queue.ts";
import { executeFetcherRequest } from "./execute.ts";
import type { FetcherCallbacks, FromFetcher, FetcherRequest, FetcherResult, ToFetcher } from "./protocol.ts";
import { MAX_FETCH_BACKOFF_MS } from "./retries.ts";
import { proxyEnvironment } from "../../net/proxy.ts";

/**
 * A killed fetcher that is stuck on a dead mount may never exit. It will write nothing more, so the wait is
 * bounded.
 */
const EXIT_WAIT_MS = 5000;

export interface FetcherProcessOptions {
  environment: Record<string, string>;
  /** Kills a fetcher if the worker dies. */
  guard: { guard(pid: number): void; unguard(pid: number): void };
}

export interface FetcherCall<TRequest extends FetcherRequest> {
  request: TRequest;
  /** The folder that a fetch fills. */
  folder: string;
  /** Null for the worker's own account. */
  account: OsAccount | null;
  /** Whether to run in this process. That suits work that is too small for a process and needs no user's rights. */
  isInline: boolean;
  callbacks: FetcherCallbacks;
}

/** Runs one request. Whether the promise resolves or rejects, the fetcher has stopped writing by then. */
export function runFetcher<TRequest extends FetcherRequest>(
  call: FetcherCall<TRequest>,
  options: FetcherProcessOptions,
): Promise<FetcherResult<TRequest>> {
  return call.isInline
    ? executeFetcherRequest(call.request, call.folder, call.callbacks)
    : (runInChildProcess(call, options) as Promise<FetcherResult<TRequest>>);
}

/**
 * Runs a request in a fetcher process. The process starts inside its folder and only then switches accounts, so it can
 * write in a folder that the same account's tasks cannot reach.
 */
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
  const outcome = deferred<FetcherResult<FetcherRequest>>();
  const exited = deferred();
  const send = (message: ToFetcher) => {
    if (child.connected) child.send(message, () => {});
  };
  const fail = (what: string) =>
    outcome.reject(
      new HowdahError("DOWNLOAD_FAILED", `The process that fetches the job's files ${what}.`, {
        remedy: "Check the source and its disk, then run the job again.",
      }),
    );

  // The fetcher handles a stalled source itself. This watchdog is for a fetcher that is suspended or stuck.
  const limitMs = 2 * request.stallMs + MAX_FETCH_BACKOFF_MS;
  let isAwaitingReply = false;
  const watchdog: WatchdogTimer = new WatchdogTimer(limitMs, () => {
    if (isAwaitingReply) watchdog.reset();
    else fail(`made no progress for ${formatDuration(limitMs)}`);
  });
  const replyWith = (result: Promise<unknown>) => {
    isAwaitingReply = true;
    result.then((value) => {
      isAwaitingReply = false;
      watchdog.reset();
      send({ kind: "reply", value });
    }, outcome.reject);
  };
  const handleExit = (how: string) => {
    fail(how);
    exited.resolve();
  };
  child.on("message", (message: FromFetcher) => {
    watchdog.reset();
    if (message.kind === "requestSpace") replyWith(callbacks.requestSpace(message.minBytes, message.maxBytes));
    else if (message.kind === "nextRoute") replyWith(callbacks.nextRoute(message.lastWasRefused));
    else if (message.kind === "progress") callbacks.progress(message.receivedBytes);
    else if (message.kind === "retrying") callbacks.onRetry(message.reason);
    else if (message.kind === "done") outcome.resolve(message.result);
    else outcome.reject(errorFromFailure(message.failure));
  });
  child.on("error", (error) => handleExit(`could not be started: ${error.message}`));
  child.on("exit", (code, signal) => handleExit(describeExit({ code, signal })));
  if (child.pid !== undefined) guard.guard(child.pid);
  send({ kind: "request", request, account });
  try {
    return await unlessAborted(outcome.promise, callbacks.signal);
  } finally {
    watchdog.stop();
    child.removeAllListeners("message");
    child.kill("SIGKILL");
    await Promise.race([exited.promise, sleep(EXIT_WAIT_MS, undefined, { ref: false })]);
    if (child.pid !== undefined) guard.unguard(child.pid);
  }
}
