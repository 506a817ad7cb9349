// Runs a worker of `howdah up` as a child process.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describeExit } from "../../model/attempts/process-exit.ts";
import { howdahError } from "../../model/errors.ts";
import type { ReadyTracker } from "../../server/service.ts";
import { packageFilePath } from "../../system/package-files.ts";

const WORKER_RESTART_DELAY_MS = 1000;

export interface SupervisedWorkerOptions {
  count: number;
  /** By default the workers share the cores evenly. */
  slots?: number;
  cacheBytes?: number;
  sharedAccount?: boolean;
  /** From here, this machine's own name may lead to loopback, but other machines must reach these workers too. */
  advertisesTrackerHost: boolean;
}

/** Runs the worker until `shutdown` fires. A worker that dies is started again, provided that it has joined once. */
export async function superviseWorker(
  name: string,
  options: SupervisedWorkerOptions,
  tracker: ReadyTracker,
  shutdown: AbortSignal,
  onJoined: () => void,
): Promise<void> {
  const argv = [packageFilePath("bin/howdah.js"), "worker", "start", ...workerArguments(name, options, tracker)];
  const env = {
    HOWDAH_LOG_LEVEL: "warn",
    ...process.env,
    HOWDAH_DB: undefined,
    HOWDAH_TRACKER: tracker.urls,
    HOWDAH_TOKEN: tracker.tokens.worker,
  };
  let hasJoined = false;
  while (!shutdown.aborted) {
    const child = spawn(process.execPath, argv, {
      env,
      detached: true, // Ctrl-C must reach the tracker first. A worker still ends when its IPC channel closes.
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const terminate = () => child.kill("SIGTERM");
    shutdown.addEventListener("abort", terminate);
    child.on("message", () => {
      hasJoined = true;
      onJoined();
    });
    const [code, signal] = (await once(child, "exit")) as [number | null, string | null];
    shutdown.removeEventListener("abort", terminate);
    if (!hasJoined && !shutdown.aborted)
      throw howdahError(
        "JOIN_REFUSED",
        `The worker ${name} ${describeExit({ code, signal })} before it joined.`,
        "Its own message is above.",
      );
    await sleep(WORKER_RESTART_DELAY_MS, undefined, { signal: shutdown }).catch(() => {});
  }
}

function workerArguments(name: string, options: SupervisedWorkerOptions, tracker: ReadyTracker): string[] {
  const slots = options.slots ?? Math.ceil(availableParallelism() / options.count);
  const words = ["--dir", join(tracker.root, "workers", name), "--name", name, "--slots", String(slots)];
  if (options.sharedAccount) words.push("--shared-account");
  if (options.cacheBytes) words.push("--cache-size", `${options.cacheBytes}B`);
  if (options.advertisesTrackerHost) words.push("--advertise", new URL(tracker.url).hostname);
  return words;
}
