import type { HostPort } from "../../net/addresses.ts";
import { POOL_OPTIONS, toPoolOptions } from "../options/pool-options.ts";
import { toTrackerOptions, TRACKER_DIR_OPTION, TRACKER_OPTIONS } from "../options/tracker-options.ts";
import { integer } from "../options/value-parsers.ts";
import { WORKER_OPTIONS } from "../options/worker-options.ts";
import { defineCommand } from "../parser/command.ts";
import { missingOptionError } from "../parser/parse.ts";
import { createShutdownSignal } from "../services/shutdown-signal.ts";

const MAX_LOCAL_WORKERS = 64;
/** A pool's workers are on other machines, and other people may run trackers on this one. */
const POOL_LISTEN_ADDRESS: HostPort = { host: "0.0.0.0", port: 0 };

export const up = defineCommand({
  summary: "Runs a tracker on this machine, with workers here or on Slurm or Kubernetes.",
  description: "It needs `--dir` or `--pool`.",
  details:
    "With `--pool`, the tracker listens on `0.0.0.0:0` by default. See [Autoscaling](../guides/autoscaling.md).",
  example: "howdah up --pool slurm --max-workers 20",
  options: {
    dir: { ...TRACKER_DIR_OPTION, default: "with `--pool`, a folder that Howdah picks" },
    workers: {
      value: "N",
      description: "Runs this many workers on this machine.",
      default: "1, or 0 with `--pool`",
      parse: integer(0, MAX_LOCAL_WORKERS),
    },
    ...WORKER_OPTIONS,
    slots: {
      ...WORKER_OPTIONS.slots,
      description:
        "Offers this many CPUs to tasks on each local worker. A task takes one, unless its job asks for more.",
      default: "the cores, divided among the workers",
    },
    ...TRACKER_OPTIONS,
    ...POOL_OPTIONS,
  },

  async run(values, { terminal }) {
    const stop = createShutdownSignal("SIGHUP");
    const pool = toPoolOptions(values);
    if (!pool && values.dir === undefined)
      throw missingOptionError("--dir DIR", "Run `howdah up --help` for the options.");

    const [{ ensureDefaultTrackerFolder }, { runTrackerWithWorkers }] = await Promise.all([
      import("../../server/default-folder.ts"),
      import("../services/tracker-with-workers.ts"),
    ]);
    const dir = values.dir ?? ensureDefaultTrackerFolder();
    const listen = values.listen ?? (pool ? POOL_LISTEN_ADDRESS : undefined);
    const workers = {
      count: values.workers ?? (pool ? 0 : 1),
      slots: values.slots,
      cacheBytes: values.cacheSize,
      sharedAccount: values.sharedAccount,
      advertisesTrackerHost: values.advertise !== undefined,
    };
    await runTrackerWithWorkers(
      { tracker: toTrackerOptions({ ...values, dir, listen }, "warn"), pool, workers, stop },
      terminal,
    );
  },
});
