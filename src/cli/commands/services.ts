// The commands that run until they are stopped. Each loads its server only when it is called.

import { availableParallelism, totalmem } from "node:os";
import { Option, type Command } from "commander";
import { validateTrackerAccess, readTrackerFromEnvironment } from "../../client/login.ts";
import { parseSizeOption } from "../../client/specs/common-options.ts";
import { badOptionError, howdahError } from "../../model/errors.ts";
import { MAX_SLOTS } from "../../model/limits.ts";
import { NAME_PATTERN, NAME_DESCRIPTION, RACK_PATTERN, RACK_DESCRIPTION } from "../../model/name-patterns.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import type { Resources } from "../../model/spec.ts";
import { formatDuration } from "../../util/text.ts";
import { parseHostPort, type HostPort } from "../../net/addresses.ts";
import { readEnvFile } from "../../system/env-file.ts";
import type { Terminal } from "../output/terminal.ts";
import {
  parseDurationOption,
  checkOptionPattern,
  parseResourceAmounts,
  parseIntegerOption,
} from "../options/value-parsers.ts";
import { addTrackerBackupCommand, addTrackerCopyCommand, addDatabaseOptions } from "./tracker-backup-copy.ts";
import { createPoolOptions } from "../options/pool-options.ts";
import type { SharedCommandGroups } from "../command-helpers.ts";
import { createShutdownSignal } from "../shutdown-signal.ts";
import type { TrackerFlags, UpFlags } from "./tracker-start-and-up.ts";

const MAX_LOCAL_WORKERS = 64;

interface WorkerFlags {
  dir: string;
  join?: string;
  name?: string;
  slots?: number;
  memory?: number;
  gpus?: string[];
  resource?: Resources;
  rack?: string;
  advertise?: HostPort;
  shufflePort?: number;
  cacheSize?: number;
  cacheDownloads?: number;
  cacheStall?: number;
  minFreeDisk?: number;
  sharedAccount?: boolean;
  giveUpAfter?: number;
}

const dirOption = (text: string) =>
  new Option("--dir <folder>", text).argParser((path) => checkOptionPattern("--dir", path, /./, "a folder"));
const addressOption = (name: string, text: string) =>
  new Option(`${name} <host:port>`, text).argParser((address) => parseHostPort(address, name));
const slotsOption = (text: string) =>
  new Option("--slots <n>", text).argParser((slots) => parseIntegerOption("--slots", slots, 1, MAX_SLOTS));
const cacheSizeOption = () =>
  new Option("--cache-size <size>", "what the copies of jobs' files may take on a worker (default: 10G)").argParser(
    (size) => parseSizeOption(size, "--cache-size"),
  );
const sharedAccountOption = () =>
  new Option("--shared-account", "run the tasks of users who have no OS account under the worker's own");

function addTrackerOptions(command: Command, dir: Option): Command {
  return addDatabaseOptions(command)
    .addOption(dir)
    .addOption(addressOption("--listen", "where to listen; port 0 picks a free one (default: 127.0.0.1:8470)"))
    .addOption(addressOption("--advertise", "where others reach it, if not there"))
    .option("--config <file>", "the settings file (default: config.yaml in its folder)")
    .addOption(new Option("--tls", "use TLS on loopback too").conflicts("insecure"))
    .option("--insecure", "use no TLS, even beyond loopback")
    .option("--ca-cert <file>", "sign certificates with your own authority")
    .option("--ca-key <file>", "that authority's key");
}

export function addServiceCommands(
  program: Command,
  { worker, tracker }: SharedCommandGroups,
  terminal: Terminal,
): void {
  const stateDirHelp = "where it keeps its state, on a local disk";
  addTrackerOptions(tracker.command("start"), dirOption(stateDirHelp).makeOptionMandatory())
    .description("Run a tracker. When it is ready it writes admin.env and worker.env in its folder")
    .option(
      "--label-pods <own,others>",
      "in Kubernetes: while it leads, keep the label howdah/leader on its own Pod, and off the others",
      (pods) =>
        checkOptionPattern("--label-pods", pods, /^[a-z\d.-]+(,[a-z\d.-]+)*$/, "a comma list of Pods").split(","),
    )
    .action(async (flags: TrackerFlags) => {
      const stop = createShutdownSignal();
      await (await import("./tracker-start-and-up.ts")).runTrackerCommand(flags, stop);
    });

  addTrackerBackupCommand(tracker, terminal);
  addTrackerCopyCommand(tracker, terminal);

  const up = addTrackerOptions(program.command("up"), dirOption(`${stateDirHelp} (with --pool, it picks one)`))
    .description("Run a tracker on this machine, and workers here or on Slurm or Kubernetes")
    .option("--workers <n>", "how many workers run here (default: 1, or with --pool 0)", (text) =>
      parseIntegerOption("--workers", text, 0, MAX_LOCAL_WORKERS),
    )
    .addOption(slotsOption("how many tasks each runs at a time (default: its share of the cores)"))
    .addOption(cacheSizeOption())
    .addOption(sharedAccountOption())
    .action(async (flags: UpFlags) => {
      const stop = createShutdownSignal("SIGHUP");
      await (await import("./tracker-start-and-up.ts")).runUpCommand(flags, stop, terminal);
    });
  for (const option of createPoolOptions()) up.addOption(option);

  worker
    .command("start")
    .description("Run a worker")
    .addOption(dirOption("where it keeps intermediate data and logs").makeOptionMandatory())
    .option("--join <file>", "the tracker's worker.env (default: HOWDAH_TRACKER and HOWDAH_TOKEN)")
    .option("--name <name>", "(default: the host's name, and a suffix)", (name) =>
      checkOptionPattern("--name", name, NAME_PATTERN, NAME_DESCRIPTION),
    )
    .addOption(slotsOption("how many tasks run at a time (default: one for each core)"))
    .option("--memory <size>", "what it has for tasks (default: all of the machine's)", (size) =>
      parseSizeOption(size, "--memory"),
    )
    .option("--gpus <gpus>", "how many GPUs it has, or which: 0,2 or their UUIDs", parseGpusOption)
    .option(
      "--resource <name=n>",
      "anything else that tasks may ask for; repeat it, or give a comma list",
      (list, earlier: Resources | undefined) => ({ ...earlier, ...parseResourceAmounts("--resource", [list]) }),
    )
    .option("--rack <name>", "the rack that it is in", (rack) =>
      checkOptionPattern("--rack", rack, RACK_PATTERN, RACK_DESCRIPTION),
    )
    .addOption(
      addressOption("--advertise", "where others reach it (default: the address that reaches the tracker)"),
    )
    .option("--shuffle-port <n>", "where it serves map output and logs (default: any free port)", (port) =>
      parseIntegerOption("--shuffle-port", port, 0, 65_535),
    )
    .addOption(cacheSizeOption())
    .option("--cache-downloads <n>", "how many files it fetches at a time (default: 4)", (text) =>
      parseIntegerOption("--cache-downloads", text, 1, 256),
    )
    .option(
      "--cache-stall <duration>",
      "how long a download may bring nothing before it is tried again (default: 30s)",
      (text) => parseDurationOption("--cache-stall", text),
    )
    .option("--min-free-disk <size>", "with less, it takes no work (default: 256M)", (size) =>
      parseSizeOption(size, "--min-free-disk"),
    )
    .addOption(sharedAccountOption())
    .option("--give-up-after <duration>", "end once the tracker has been away this long (default: never)", (text) =>
      parseDurationOption("--give-up-after", text),
    )
    .action(runWorkerCommand);
}

/** A count means the first so many of those that this process may see. */
function parseGpusOption(text: string): string[] {
  if (!/^\d+$/.test(text))
    return [
      ...new Set(
        checkOptionPattern("--gpus", text, /^[\w/-]+(,[\w/-]+)*,?$/, "a count, or a comma list")
          .split(",")
          .filter(Boolean),
      ),
    ];
  const visible = process.env.CUDA_VISIBLE_DEVICES?.split(",").filter(Boolean) ?? [];
  const count = parseIntegerOption("--gpus", text, 0, visible.length || MAX_SLOTS);
  return Array.from({ length: count }, (_, index) => visible[index] ?? String(index));
}

async function runWorkerCommand(flags: WorkerFlags): Promise<void> {
  const stop = createShutdownSignal("SIGHUP");
  const tracker =
    flags.join === undefined ? readTrackerFromEnvironment() : validateTrackerAccess(readEnvFile(flags.join));
  if (!tracker)
    throw badOptionError(
      "The worker has no tracker to join.",
      "Copy worker.env from the tracker's folder, and add --join worker.env.",
    );
  const [{ runClusterWorker: runClusterWorker }, { createLog }] = await Promise.all([
    import("../../worker/cluster/cluster-worker.ts"),
    import("../../system/log.ts"),
  ]);
  const trackerTimeout = new AbortController();
  const silence = flags.giveUpAfter ? new WatchdogTimer(flags.giveUpAfter, () => trackerTimeout.abort()) : null;
  const options = {
    tracker,
    directory: flags.dir,
    name: flags.name ?? null,
    resources: {
      ...flags.resource,
      cpus: flags.slots ?? availableParallelism(),
      memory: flags.memory ?? Math.min(totalmem(), process.constrainedMemory() || Infinity),
    },
    gpus: flags.gpus ?? [],
    rack: flags.rack ?? null,
    advertise: flags.advertise ?? null,
    shufflePort: flags.shufflePort ?? 0,
    sharedAccount: flags.sharedAccount ?? false,
    cache: { budgetBytes: flags.cacheSize, maxTransfers: flags.cacheDownloads, stallMs: flags.cacheStall },
    minFreeBytes: flags.minFreeDisk ?? null,
    log: createLog("worker"),
    onJoined: () => process.connected && process.send!("joined"),
    onTrackerHeartbeat: () => silence?.reset(),
  };
  await runClusterWorker(options, AbortSignal.any([stop, trackerTimeout.signal])).finally(() => silence?.stop());
  if (!trackerTimeout.signal.aborted) return;
  throw howdahError(
    "UNAVAILABLE",
    `The tracker at ${tracker.url} has not answered for ${formatDuration(flags.giveUpAfter!)}.`,
    "Check that it runs, and that this machine can reach that address.",
  );
}
