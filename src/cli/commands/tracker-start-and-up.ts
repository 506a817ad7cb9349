// `howdah tracker start`, and `howdah up`, which adds workers to it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deferred } from "../../util/deferred.ts";
import { badOptionError, errorMessage, howdahError } from "../../model/errors.ts";
import { describeExit } from "../../model/attempts/process-exit.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { formatPlural, shellQuote } from "../../util/text.ts";
import type { HostPort } from "../../net/addresses.ts";
import { createLog } from "../../system/log.ts";
import { ensureDefaultTrackerFolder } from "../../server/default-folder.ts";
import { serveAsTracker, type ReadyTracker, type TrackerOptions } from "../../server/service.ts";
import { requestSignInLink } from "../../client/cluster/web-ui.ts";
import { whenAborted } from "../../client/run-job/context.ts";
import type { Terminal } from "../output/terminal.ts";
import { toDatabaseOptions, type DatabaseFlags } from "./tracker-backup-copy.ts";
import { toPoolOptions } from "../options/pool-options.ts";

const WORKER_RESTART_DELAY_MS = 1000;
/** A pool's workers are on other machines, and other people may run trackers on this one. */
const POOL_LISTEN_ADDRESS: HostPort = { host: "0.0.0.0", port: 0 };

export interface TrackerFlags extends DatabaseFlags {
  dir: string;
  listen?: HostPort;
  advertise?: HostPort;
  config?: string;
  tls?: boolean;
  insecure?: boolean;
  caCert?: string;
  caKey?: string;
  labelPods?: string[];
}

export interface UpFlags extends Omit<TrackerFlags, "dir"> {
  dir?: string;
  workers?: number;
  pool?: string;
  slots?: number;
  cacheSize?: number;
  sharedAccount?: boolean;
}

const waitForAbort = (signal: AbortSignal) => new Promise<void>((resolve) => whenAborted(signal, () => resolve()));

export function runTrackerCommand(flags: TrackerFlags, stop: AbortSignal): Promise<void> {
  const options = toTrackerOptions(flags, "info");
  const whileLeading = async (ended: AbortSignal) => {
    if (!flags.labelPods) return;
    const { maintainLeaderLabel: keepLeaderLabel } = await import("../../server/failover/leader-label.ts");
    await keepLeaderLabel(flags.labelPods, options.log, ended);
  };
  let reload = () => {};
  process.on("SIGHUP", () => reload());
  return serveAsTracker({ ...options, stop, whileLeading }, (tracker) => {
    reload = () => tracker.reload();
    tracker.writeEnvFiles();
    return waitForAbort(stop);
  });
}

export function runUpCommand(rawFlags: UpFlags, stop: AbortSignal, terminal: Terminal): Promise<void> {
  const pool = toPoolOptions(rawFlags);
  if (!pool && rawFlags.dir === undefined)
    throw badOptionError(
      "Required option '--dir <folder>' not specified.",
      "Run `howdah up --help` for the options.",
    );
  const flags = {
    workers: pool ? 0 : 1,
    ...(pool && { listen: POOL_LISTEN_ADDRESS }),
    ...rawFlags,
    dir: rawFlags.dir ?? ensureDefaultTrackerFolder(),
  };
  const workerDescriptions = [
    ...(flags.workers > 0 || !pool ? [formatPlural(flags.workers, "worker")] : []),
    ...(pool ? [`workers from the pool ${pool.kind} while tasks wait`] : []),
  ];
  return serveAsTracker({ ...toTrackerOptions(flags, "warn"), stop, pool }, async (tracker, trackerEnded) => {
    const failure = new AbortController();
    const shutdown = AbortSignal.any([stop, trackerEnded, failure.signal]);
    const names = Array.from({ length: flags.workers }, (_, index) => `local-${index + 1}`);
    const stopWorkers = new AbortController();
    const drained = waitForAbort(shutdown)
      .then(() => tracker.prepareToStop(names))
      .finally(() => stopWorkers.abort());
    const workers = names.map((name) => {
      const joined = deferred();
      const supervised = superviseWorker(name, flags, tracker, stopWorkers.signal, () => joined.resolve());
      return { joined: joined.promise, gone: supervised.catch((error: unknown) => failure.abort(error)) };
    });
    await Promise.race([Promise.all(workers.map(({ joined }) => joined)), waitForAbort(shutdown)]);
    if (!shutdown.aborted) {
      tracker.writeEnvFiles();
      terminal.print(
        `Howdah is up at ${tracker.url}, with ${workerDescriptions.join(", and ")}. Ctrl-C stops it. To use it:\n`,
      );
      terminal.print(`  howdah login ${quoteIfNeeded(join(tracker.root, "admin.env"))}\n`);
      await requestSignInLink({ url: tracker.url, token: tracker.tokens.admin }, "/", { patienceMs: 0 }).then(
        ({ url }) =>
          terminal.print(`Its web page, by a link that works once (\`howdah ui\` prints another):\n  ${url}\n`),
        (error: unknown) => terminal.warn(`There is no link to its web page. ${errorMessage(error)}`),
      );
    }
    await Promise.all([drained, ...workers.map(({ gone }) => gone)]);
    if (!trackerEnded.aborted) await tracker.stopPools();
    failure.signal.throwIfAborted();
  });
}

/** A worker that has once joined is started again if it dies. */
async function superviseWorker(
  name: string,
  flags: UpFlags & { workers: number },
  tracker: ReadyTracker,
  shutdown: AbortSignal,
  onJoined: () => void,
): Promise<void> {
  const slots = flags.slots ?? Math.ceil(availableParallelism() / flags.workers);
  const options = ["--dir", join(tracker.root, "workers", name), "--name", name, "--slots", String(slots)];
  if (flags.sharedAccount) options.push("--shared-account");
  if (flags.cacheSize) options.push("--cache-size", `${flags.cacheSize}B`);
  // This machine's own name may lead to loopback from here, and other machines must reach these workers too.
  if (flags.advertise) options.push("--advertise", new URL(tracker.url).hostname);
  const env = {
    HOWDAH_LOG_LEVEL: "warn",
    ...process.env,
    HOWDAH_DB: undefined,
    HOWDAH_TRACKER: tracker.urls,
    HOWDAH_TOKEN: tracker.tokens.worker,
  };
  let hasJoined = false;
  while (!shutdown.aborted) {
    const child = spawn(process.execPath, [packageFilePath("bin/howdah.js"), "worker", "start", ...options], {
      env,
      detached: true, // Ctrl-C must reach the tracker first. A worker still ends when its channel closes.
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

function toTrackerOptions(
  { dir, listen, advertise, config, tls, insecure, caCert, caKey, ...others }: TrackerFlags,
  logLevel: string,
): TrackerOptions {
  if ((caCert === undefined) !== (caKey === undefined))
    throw badOptionError("--ca-cert and --ca-key go together.", "Give both, or neither.");
  return {
    ...toDatabaseOptions(others),
    directory: dir,
    listen: listen ?? { host: "127.0.0.1", port: null },
    advertise: advertise ?? null,
    tls: tls ?? (insecure ? false : null),
    settingsFile: config ?? null,
    authority: caCert === undefined ? null : { certificate: caCert, key: caKey! },
    log: createLog("tracker", logLevel),
  };
}

const quoteIfNeeded = (path: string) => (/^[\w./-]+$/.test(path) ? path : shellQuote(path));
