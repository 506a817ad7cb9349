import { availableParallelism, totalmem } from "node:os";
import { mergeResources } from "../../options/job-options.ts";
import { folder, integer, matching, port, size } from "../../options/value-parsers.ts";
import { WORKER_OPTIONS } from "../../options/worker-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { createShutdownSignal } from "../../services/shutdown-signal.ts";
import { validateTrackerAccess, readTrackerFromEnvironment } from "../../../client/login.ts";
import { badOptionError, howdahError } from "../../../model/errors.ts";
import { MAX_SLOTS } from "../../../model/limits.ts";
import { NAME_PATTERN, NAME_DESCRIPTION, RACK_PATTERN, RACK_DESCRIPTION } from "../../../model/name-patterns.ts";
import { parseHostPort } from "../../../net/addresses.ts";
import { readEnvFile, type TrackerAccess } from "../../../system/env-file.ts";
import { createLog } from "../../../system/log.ts";
import {
  checkOptionPattern,
  parseDurationOption,
  parseIntegerOption,
  parseResourceAmounts,
} from "../../../terminal/option-values.ts";
import { formatDuration } from "../../../util/text.ts";
import { WatchdogTimer } from "../../../util/watchdog-timer.ts";

const MAX_CACHE_DOWNLOADS = 256;

export const start = defineCommand({
  summary: "Runs a worker.",
  details: "See [Run a cluster](../guides/run-a-cluster.md).",
  options: {
    dir: {
      value: "DIR",
      description: "Keeps intermediate data, running tasks' logs and the dependency cache in this folder.",
      details: "Give each worker a folder of its own, on a large local disk.",
      required: true,
      parse: folder,
    },
    join: {
      value: "FILE",
      description: "Joins the tracker that wrote this `worker.env`.",
      default: "`$HOWDAH_TRACKER` and `$HOWDAH_TOKEN`",
    },
    name: {
      value: "NAME",
      description: "Names the worker.",
      default: "the host's name, with a suffix that stays the same for the same `--dir`",
      parse: matching(NAME_PATTERN, NAME_DESCRIPTION),
    },
    slots: WORKER_OPTIONS.slots,
    memory: {
      value: "SIZE",
      description: "Offers this much memory to tasks.",
      default: "all of the machine's",
      parse: size,
    },
    gpus: {
      value: "GPUS",
      description: "Offers GPUs to tasks: a count, or a comma list of indexes or UUIDs, such as `0,2`.",
      parse: parseGpus,
    },
    resource: {
      value: "NAME=N",
      description: "Offers any other resource that tasks may ask for, or several in a comma list.",
      repeatable: true,
      parse: parseResourceAmounts,
    },
    rack: {
      value: "NAME",
      description: "Names the rack that the worker is in.",
      parse: matching(RACK_PATTERN, RACK_DESCRIPTION),
    },
    advertise: {
      value: "HOST[:PORT]",
      description: "Tells the tracker and other workers to reach the worker at this address.",
      default: "the address from which it reaches the tracker",
      details: "On the tracker's own machine, the default is the tracker's name.",
      parse: (option: string, text: string) => parseHostPort(text, option),
    },
    shufflePort: {
      value: "N",
      description: "Serves map output and logs on this port.",
      default: "any free port",
      parse: port,
    },
    cacheSize: WORKER_OPTIONS.cacheSize,
    cacheDownloads: {
      value: "N",
      description: "Runs this many downloads at a time.",
      default: "4",
      parse: integer(1, MAX_CACHE_DOWNLOADS),
    },
    cacheStall: {
      value: "DURATION",
      description: "Resumes a download on a new connection once it has brought no data for this long.",
      default: "`30s`",
      parse: parseDurationOption,
    },
    minFreeDisk: {
      value: "SIZE",
      description: "Takes no work while the disk has less than this much free.",
      default: "`256M`, or a tenth of a small disk",
      details: "The worker then empties its cache, and its state is `LOW_DISK` until there is room.",
      parse: size,
    },
    sharedAccount: WORKER_OPTIONS.sharedAccount,
    giveUpAfter: {
      value: "DURATION",
      description: "Exits once the tracker has not answered for this long.",
      default: "never",
      parse: parseDurationOption,
    },
  },

  async run(values) {
    const stop = createShutdownSignal("SIGHUP");
    const tracker = findTrackerToJoin(values.join);
    const { runClusterWorker } = await import("../../../worker/cluster/cluster-worker.ts");
    const { giveUpAfter: giveUpAfterMs } = values;
    const trackerTimeout = new AbortController();
    const watchdog = giveUpAfterMs ? new WatchdogTimer(giveUpAfterMs, () => trackerTimeout.abort()) : null;
    const options = {
      tracker,
      directory: values.dir,
      name: values.name ?? null,
      resources: {
        ...mergeResources(values.resource),
        cpus: values.slots ?? availableParallelism(),
        memory: values.memory ?? Math.min(totalmem(), process.constrainedMemory() || Infinity),
      },
      gpus: values.gpus ?? [],
      rack: values.rack ?? null,
      advertise: values.advertise ?? null,
      shufflePort: values.shufflePort ?? 0,
      sharedAccount: values.sharedAccount ?? false,
      cache: { budgetBytes: values.cacheSize, maxTransfers: values.cacheDownloads, stallMs: values.cacheStall },
      minFreeBytes: values.minFreeDisk ?? null,
      log: createLog("worker"),
      onJoined: notifySupervisor,
      onTrackerHeartbeat: () => watchdog?.reset(),
    };
    await runClusterWorker(options, AbortSignal.any([stop, trackerTimeout.signal])).finally(() => watchdog?.stop());
    if (giveUpAfterMs && trackerTimeout.signal.aborted)
      throw howdahError(
        "UNAVAILABLE",
        `The tracker at ${tracker.url} has not answered for ${formatDuration(giveUpAfterMs)}.`,
        "Check that it runs, and that this machine can reach that address.",
      );
  },
});

function findTrackerToJoin(envFile: string | undefined): TrackerAccess {
  const tracker =
    envFile === undefined ? readTrackerFromEnvironment() : validateTrackerAccess(readEnvFile(envFile));
  if (tracker) return tracker;
  throw badOptionError(
    "The worker has no tracker to join.",
    "Copy worker.env from the tracker's folder, and add --join worker.env.",
  );
}

/** Tells the `howdah up` that started this process, if one did, that the worker has joined. */
function notifySupervisor(): void {
  if (process.connected) process.send?.("joined");
}

/** Returns the ids of the GPUs. A count of N means the first N that this process may see. */
function parseGpus(option: string, text: string): string[] {
  if (!/^\d+$/.test(text)) {
    checkOptionPattern(option, text, /^[\w/-]+(,[\w/-]+)*,?$/, "a count, or a comma list");
    return [...new Set(text.split(",").filter(Boolean))];
  }
  const visible = process.env.CUDA_VISIBLE_DEVICES?.split(",").filter(Boolean) ?? [];
  const count = parseIntegerOption(option, text, 0, visible.length || MAX_SLOTS);
  return Array.from({ length: count }, (_, index) => visible[index] ?? String(index));
}
