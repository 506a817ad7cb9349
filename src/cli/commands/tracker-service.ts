// `howdah tracker start`, and `howdah up`, which adds workers to it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deferred } from "../../util/deferred.ts";
import { badOption, messageOf, refusal } from "../../model/errors.ts";
import { describeExit } from "../../model/exits.ts";
import { packageFile } from "../../system/package-files.ts";
import { plural, shellQuoted } from "../../util/text.ts";
import type { Address } from "../../net/addresses.ts";
import { createLog } from "../../system/log.ts";
import { personalFolder } from "../../server/personal-folder.ts";
import { serveAsTracker, type ReadyTracker, type TrackerOptions } from "../../server/service.ts";
import { signInLink } from "../../client/cluster/page.ts";
import { whenAborted } from "../../client/running/context.ts";
import type { Terminal } from "../terminal.ts";
import { databaseOptionsIn, type DatabaseFlags } from "./database-options.ts";
import { poolIn } from "./pool-options.ts";

const RESTART_MS = 1000;
/** A pool's workers are on other machines, and other people may run trackers on this one. */
const FOR_A_POOL: Address = { host: "0.0.0.0", port: 0 };

export interface TrackerFlags extends DatabaseFlags {
  dir: string;
  listen?: Address;
  advertise?: Address;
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

const aborted = (signal: AbortSignal) => new Promise<void>((resolve) => whenAborted(signal, () => resolve()));

export function runTracker(flags: TrackerFlags, stop: AbortSignal): Promise<void> {
  const options = optionsIn(flags, "info");
  const whileLeading = async (ended: AbortSignal) => {
    if (!flags.labelPods) return;
    const { keepLeaderLabel } = await import("../../autoscale/leader-label.ts");
    await keepLeaderLabel(flags.labelPods, options.log, ended);
  };
  let reload = () => {};
  process.on("SIGHUP", () => reload());
  return serveAsTracker({ ...options, stop, whileLeading }, (tracker) => {
    reload = () => tracker.reload();
    tracker.announce();
    return aborted(stop);
  });
}

export function runWholeCluster(given: UpFlags, stop: AbortSignal, terminal: Terminal): Promise<void> {
  const pool = poolIn(given);
  if (!pool && given.dir === undefined)
    throw badOption("Required option '--dir <folder>' not specified.", "Run `howdah up --help` for the options.");
  const flags = {
    workers: pool ? 0 : 1,
    ...(pool && { listen: FOR_A_POOL }),
    ...given,
    dir: given.dir ?? personalFolder(),
  };
  const crew = [
    ...(flags.workers > 0 || !pool ? [plural(flags.workers, "worker")] : []),
    ...(pool ? [`workers from the pool ${pool.kind} while tasks wait`] : []),
  ];
  return serveAsTracker({ ...optionsIn(flags, "warn"), stop, pool }, async (tracker, ending) => {
    const failure = new AbortController();
    const leaving = AbortSignal.any([stop, ending, failure.signal]);
    const names = Array.from({ length: flags.workers }, (_, index) => `local-${index + 1}`);
    const dismissal = new AbortController();
    const prepared = aborted(leaving)
      .then(() => tracker.prepareToStop(names))
      .finally(() => dismissal.abort());
    const workers = names.map((name) => {
      const joined = deferred();
      const kept = keepWorker(name, flags, tracker, dismissal.signal, () => joined.resolve());
      return { joined: joined.promise, gone: kept.catch((error: unknown) => failure.abort(error)) };
    });
    await Promise.race([Promise.all(workers.map(({ joined }) => joined)), aborted(leaving)]);
    if (!leaving.aborted) {
      tracker.announce();
      terminal.print(`Howdah is up at ${tracker.url}, with ${crew.join(", and ")}. Ctrl-C stops it. To use it:\n`);
      terminal.print(`  howdah login ${quoted(join(tracker.root, "admin.env"))}\n`);
      await signInLink({ url: tracker.url, token: tracker.tokens.admin }, "/", { patienceMs: 0 }).then(
        ({ url }) =>
          terminal.print(`Its web page, by a link that works once (\`howdah ui\` prints another):\n  ${url}\n`),
        (error: unknown) => terminal.warn(`There is no link to its web page. ${messageOf(error)}`),
      );
    }
    await Promise.all([prepared, ...workers.map(({ gone }) => gone)]);
    if (!ending.aborted) await tracker.dismissPools();
    failure.signal.throwIfAborted();
  });
}

/** A worker that has once joined is started again if it dies. */
async function keepWorker(
  name: string,
  flags: UpFlags & { workers: number },
  tracker: ReadyTracker,
  leaving: AbortSignal,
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
  while (!leaving.aborted) {
    const child = spawn(process.execPath, [packageFile("bin/howdah.js"), "worker", "start", ...options], {
      env,
      detached: true, // Ctrl-C must reach the tracker first. A worker still ends when its channel closes.
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const end = () => child.kill("SIGTERM");
    leaving.addEventListener("abort", end);
    child.on("message", () => {
      hasJoined = true;
      onJoined();
    });
    const [code, signal] = (await once(child, "exit")) as [number | null, string | null];
    leaving.removeEventListener("abort", end);
    if (!hasJoined && !leaving.aborted)
      throw refusal(
        "JOIN_REFUSED",
        `The worker ${name} ${describeExit({ code, signal })} before it joined.`,
        "Its own message is above.",
      );
    await sleep(RESTART_MS, undefined, { signal: leaving }).catch(() => {});
  }
}

function optionsIn(
  { dir, listen, advertise, config, tls, insecure, caCert, caKey, ...others }: TrackerFlags,
  logLevel: string,
): TrackerOptions {
  if ((caCert === undefined) !== (caKey === undefined))
    throw badOption("--ca-cert and --ca-key go together.", "Give both, or neither.");
  return {
    ...databaseOptionsIn(others),
    directory: dir,
    listen: listen ?? { host: "127.0.0.1", port: null },
    advertise: advertise ?? null,
    tls: tls ?? (insecure ? false : null),
    settingsFile: config ?? null,
    authority: caCert === undefined ? null : { certificate: caCert, key: caKey! },
    log: createLog("tracker", logLevel),
  };
}

const quoted = (path: string) => (/^[\w./-]+$/.test(path) ? path : shellQuoted(path));
