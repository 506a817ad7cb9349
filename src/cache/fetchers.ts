import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { deferred, unlessAborted } from "../util/deferred.ts";
import { fromFailure, HowdahError } from "../model/errors.ts";
import { describeExit } from "../model/exits.ts";
import type { Account } from "../protocol/messages.ts";
import { packageFile } from "../system/package-files.ts";
import { SilenceTimer } from "../util/silence-timer.ts";
import { formatDuration } from "../util/text.ts";
import { turnToSpawn } from "../system/processes/turns.ts";
import { perform } from "./fetcher/perform.ts";
import type { FetchLink, FromFetcher, Order, ResultOf, ToFetcher } from "./fetcher/protocol.ts";
import { LONGEST_PAUSE_MS } from "./fetcher/retries.ts";

/** One that is stuck on a dead mount cannot be waited for. It has been killed, so it will write nothing more. */
const DYING_MS = 5000;

export interface FetcherHost {
  environment: Record<string, string>;
  /** Kills a fetcher if the worker dies. */
  guard: { guard(pid: number): void; unguard(pid: number): void };
}

export interface Errand<Given extends Order> {
  order: Given;
  /** A fetch fills it. */
  folder: string;
  /** Null for the worker's own. */
  account: Account | null;
  /** For what is too small to be worth a process, and needs nobody's rights. */
  isInline: boolean;
  link: FetchLink;
}

/** When this settles, however it does, nothing is writing any more. */
export function runErrand<Given extends Order>(errand: Errand<Given>, host: FetcherHost): Promise<ResultOf<Given>> {
  return errand.isInline
    ? perform(errand.order, errand.folder, errand.link)
    : (inProcess(errand, host) as Promise<ResultOf<Given>>);
}

/** It starts inside its folder and only then drops its rights, so it can write where no task of its account can reach. */
async function inProcess(
  { order, folder, account, link }: Errand<Order>,
  { environment, guard }: FetcherHost,
): Promise<ResultOf<Order>> {
  await turnToSpawn();
  link.signal.throwIfAborted();
  const child = spawn(process.execPath, [packageFile("bin/fetcher.js")], {
    cwd: folder,
    env: environment,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    detached: true,
  });
  const [outcome, gone] = [deferred<ResultOf<Order>>(), deferred()];
  const send = (message: ToFetcher) => child.connected && child.send(message, () => {});
  const fail = (what: string) =>
    outcome.reject(
      new HowdahError("DOWNLOAD_FAILED", `The process that fetches the job's files ${what}.`, {
        remedy: "Check the source and its disk, then run the job again.",
      }),
    );

  // It sees to a source that stalls itself. This is for when it cannot, because it is stopped or stuck.
  const limitMs = 2 * order.stallMs + LONGEST_PAUSE_MS;
  let isAsking = false;
  const silence: SilenceTimer = new SilenceTimer(limitMs, () =>
    isAsking ? silence.reset() : fail(`made no progress for ${formatDuration(limitMs)}`),
  );
  const answer = (question: Promise<unknown>) => {
    isAsking = true;
    question.then((reply) => ((isAsking = false), silence.reset(), send({ answer: reply })), outcome.reject);
  };
  child.on("message", (message: FromFetcher) => {
    silence.reset();
    if (message.kind === "room") answer(link.room(message.least, message.most));
    else if (message.kind === "route") answer(link.route(message.lastWasRefused));
    else if (message.kind === "progress") link.progress(message.receivedBytes);
    else if (message.kind === "retrying") link.retrying(message.reason);
    else if (message.kind === "done") outcome.resolve(message.result);
    else outcome.reject(fromFailure(message.failure));
  });
  child.on("error", (error) => (fail(`could not be started: ${error.message}`), gone.resolve()));
  child.on("exit", (code, signal) => (fail(describeExit({ code, signal })), gone.resolve()));
  if (child.pid !== undefined) guard.guard(child.pid);
  send({ order, account });
  try {
    return await unlessAborted(outcome.promise, link.signal);
  } finally {
    silence.stop();
    child.removeAllListeners("message").kill("SIGKILL");
    await Promise.race([gone.promise, sleep(DYING_MS, undefined, { ref: false })]);
    if (child.pid !== undefined) guard.unguard(child.pid);
  }
}
