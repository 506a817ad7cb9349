// The commands that run until they are stopped. Each loads its server only when it is called.

import { availableParallelism, totalmem } from "node:os";
import { Option, type Command } from "commander";
import { checkedAccess, trackerInEnvironment } from "../../client/login.ts";
import { sizeOf } from "../../client/specs/submit-options.ts";
import { badOption, refusal } from "../../model/errors.ts";
import { MAX_SLOTS } from "../../model/limits.ts";
import { NAME, NAME_FORM, RACK, RACK_FORM } from "../../model/names.ts";
import { SilenceTimer } from "../../util/silence-timer.ts";
import type { Resources } from "../../model/spec.ts";
import { formatDuration } from "../../util/text.ts";
import { parseAddress, type Address } from "../../net/addresses.ts";
import { readEnvFile } from "../../system/env-file.ts";
import type { Terminal } from "../terminal.ts";
import { durationMs, matching, namedAmounts, wholeNumber } from "../values.ts";
import { addBackupCommand, addCopyCommand, withDatabaseOptions } from "./database-options.ts";
import { poolOptions } from "./pool-options.ts";
import type { Groups } from "./shared.ts";
import { stopSignal } from "./stopping.ts";
import type { TrackerFlags, UpFlags } from "./tracker-service.ts";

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
  advertise?: Address;
  shufflePort?: number;
  cacheSize?: number;
  cacheDownloads?: number;
  cacheStall?: number;
  minFreeDisk?: number;
  sharedAccount?: boolean;
  giveUpAfter?: number;
}

const dirOption = (text: string) =>
  new Option("--dir <folder>", text).argParser((path) => matching("--dir", path, /./, "a folder"));
const addressOption = (name: string, text: string) =>
  new Option(`${name} <host:port>`, text).argParser((address) => parseAddress(address, name));
const slotsOption = (text: string) =>
  new Option("--slots <n>", text).argParser((slots) => wholeNumber("--slots", slots, 1, MAX_SLOTS));
const cacheSizeOption = () =>
  new Option("--cache-size <size>", "what the copies of jobs' files may take on a worker (default: 10G)").argParser(
    (size) => sizeOf(size, "--cache-size"),
  );
const sharedAccountOption = () =>
  new Option("--shared-account", "run the tasks of users who have no OS account under the worker's own");

function withTrackerOptions(command: Command, dir: Option): Command {
  return withDatabaseOptions(command)
    .addOption(dir)
    .addOption(addressOption("--listen", "where to listen; port 0 picks a free one (default: 127.0.0.1:8470)"))
    .addOption(addressOption("--advertise", "where others reach it, if not there"))
    .option("--config <file>", "the settings file (default: config.yaml in its folder)")
    .addOption(new Option("--tls", "use TLS on loopback too").conflicts("insecure"))
    .option("--insecure", "use no TLS, even beyond loopback")
    .option("--ca-cert <file>", "sign certificates with your own authority")
    .option("--ca-key <file>", "that authority's key");
}

export function addServiceCommands(program: Command, { worker, tracker }: Groups, terminal: Terminal): void {
  const state = "where it keeps its state, on a local disk";
  withTrackerOptions(tracker.command("start"), dirOption(state).makeOptionMandatory())
    .description("Run a tracker. When it is ready it writes admin.env and worker.env in its folder")
    .option(
      "--label-pods <own,others>",
      "in Kubernetes: while it leads, keep the label howdah/leader on its own Pod, and off the others",
      (pods) => matching("--label-pods", pods, /^[a-z\d.-]+(,[a-z\d.-]+)*$/, "a comma list of Pods").split(","),
    )
    .action(async (flags: TrackerFlags) => {
      const stop = stopSignal();
      await (await import("./tracker-service.ts")).runTracker(flags, stop);
    });

  addBackupCommand(tracker, terminal);
  addCopyCommand(tracker, terminal);

  const up = withTrackerOptions(program.command("up"), dirOption(`${state} (with --pool, it picks one)`))
    .description("Run a tracker on this machine, and workers here or on Slurm or Kubernetes")
    .option("--workers <n>", "how many workers run here (default: 1, or with --pool 0)", (text) =>
      wholeNumber("--workers", text, 0, MAX_LOCAL_WORKERS),
    )
    .addOption(slotsOption("how many tasks each runs at a time (default: its share of the cores)"))
    .addOption(cacheSizeOption())
    .addOption(sharedAccountOption())
    .action(async (flags: UpFlags) => {
      const stop = stopSignal("SIGHUP");
      await (await import("./tracker-service.ts")).runWholeCluster(flags, stop, terminal);
    });
  for (const option of poolOptions()) up.addOption(option);

  worker
    .command("start")
    .description("Run a worker")
    .addOption(dirOption("where it keeps intermediate data and logs").makeOptionMandatory())
    .option("--join <file>", "the tracker's worker.env (default: HOWDAH_TRACKER and HOWDAH_TOKEN)")
    .option("--name <name>", "(default: the host's name, and a suffix)", (name) =>
      matching("--name", name, NAME, NAME_FORM),
    )
    .addOption(slotsOption("how many tasks run at a time (default: one for each core)"))
    .option("--memory <size>", "what it has for tasks (default: all of the machine's)", (size) =>
      sizeOf(size, "--memory"),
    )
    .option("--gpus <gpus>", "how many GPUs it has, or which: 0,2 or their UUIDs", gpusIn)
    .option(
      "--resource <name=n>",
      "anything else that tasks may ask for; repeat it, or give a comma list",
      (list, earlier: Resources | undefined) => ({ ...earlier, ...namedAmounts("--resource", [list]) }),
    )
    .option("--rack <name>", "the rack that it is in", (rack) => matching("--rack", rack, RACK, RACK_FORM))
    .addOption(
      addressOption("--advertise", "where others reach it (default: the address that reaches the tracker)"),
    )
    .option("--shuffle-port <n>", "where it serves map output and logs (default: any free port)", (port) =>
      wholeNumber("--shuffle-port", port, 0, 65_535),
    )
    .addOption(cacheSizeOption())
    .option("--cache-downloads <n>", "how many files it fetches at a time (default: 4)", (text) =>
      wholeNumber("--cache-downloads", text, 1, 256),
    )
    .option(
      "--cache-stall <duration>",
      "how long a download may bring nothing before it is tried again (default: 30s)",
      (text) => durationMs("--cache-stall", text),
    )
    .option("--min-free-disk <size>", "with less, it takes no work (default: 256M)", (size) =>
      sizeOf(size, "--min-free-disk"),
    )
    .addOption(sharedAccountOption())
    .option("--give-up-after <duration>", "end once the tracker has been away this long (default: never)", (text) =>
      durationMs("--give-up-after", text),
    )
    .action(runWorker);
}

/** A count means the first so many of those that this process may see. */
function gpusIn(text: string): string[] {
  if (!/^\d+$/.test(text))
    return [
      ...new Set(
        matching("--gpus", text, /^[\w/-]+(,[\w/-]+)*,?$/, "a count, or a comma list")
          .split(",")
          .filter(Boolean),
      ),
    ];
  const visible = process.env.CUDA_VISIBLE_DEVICES?.split(",").filter(Boolean) ?? [];
  const count = wholeNumber("--gpus", text, 0, visible.length || MAX_SLOTS);
  return Array.from({ length: count }, (_, index) => visible[index] ?? String(index));
}

async function runWorker(flags: WorkerFlags): Promise<void> {
  const stop = stopSignal("SIGHUP");
  const tracker = flags.join === undefined ? trackerInEnvironment() : checkedAccess(readEnvFile(flags.join));
  if (!tracker)
    throw badOption(
      "The worker has no tracker to join.",
      "Copy worker.env from the tracker's folder, and add --join worker.env.",
    );
  const [{ serveAsWorker }, { createLog }] = await Promise.all([
    import("../../worker/cluster/service.ts"),
    import("../../system/log.ts"),
  ]);
  const abandoned = new AbortController();
  const silence = flags.giveUpAfter ? new SilenceTimer(flags.giveUpAfter, () => abandoned.abort()) : null;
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
    onHeard: () => silence?.reset(),
  };
  await serveAsWorker(options, AbortSignal.any([stop, abandoned.signal])).finally(() => silence?.stop());
  if (!abandoned.signal.aborted) return;
  throw refusal(
    "UNAVAILABLE",
    `The tracker at ${tracker.url} has not answered for ${formatDuration(flags.giveUpAfter!)}.`,
    "Check that it runs, and that this machine can reach that address.",
  );
}
