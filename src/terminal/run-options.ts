// The options that `howdah run`, `howdah exec` and `howdah streaming` all have. The first two are parsed in Howdah's
// syntax and the third in Hadoop's, so this table has only what both syntaxes need.

import { resolve } from "node:path";
import type { RunJobContext } from "../client/backend/context.ts";
import { MAX_SLOTS } from "../model/limits.ts";
import type { OptionHelp } from "./help.ts";
import { missingValueError, parseIntegerOption } from "./option-values.ts";

export const TASK_SECTION = "What each task needs";
export const CLUSTER_SECTION = "On a cluster";
const LOCAL_SECTION = "On this machine";

export const RUN_OPTIONS = {
  overwrite: {
    description: "Replaces an earlier job's output, once this job has succeeded.",
    details: "See [Output folders](../guides/output-folders.md).",
  },
  key: {
    value: "KEY",
    description:
      "Sets an idempotency key. If you have submitted a job with this key, the command uses that job instead of a new one.",
    details: "See [Submit a job only once](../guides/submit-jobs.md#submit-a-job-only-once).",
  },
  retryFailed: { description: "Submits a new job if the earlier job with the same `--key` failed or was killed." },
  dryRun: { description: "Runs every check, and submits and uploads nothing." },
  report: { value: "FILE", description: "Writes the job's page, with its timeline, as one HTML file." },
  cpus: { value: "N", description: "Asks for this many CPUs.", default: "1", section: TASK_SECTION },
  gpus: { value: "N", description: "Asks for this many GPUs.", default: "0", section: TASK_SECTION },
  memory: {
    value: "SIZE",
    description: "Asks for this much memory, such as `4G`. A task that uses more is killed.",
    section: TASK_SECTION,
  },
  local: { description: "Runs the job on this machine, even if a cluster is set.", section: LOCAL_SECTION },
  scratch: {
    value: "DIR",
    description: "Keeps intermediate files in this folder.",
    default: "the temporary folder",
    section: LOCAL_SECTION,
  },
  slots: {
    value: "N",
    description: "Offers this many CPUs to the job's tasks. A task takes one, unless the job asks for more.",
    default: "one for each core",
    section: LOCAL_SECTION,
  },
  detach: { description: "Prints the job's id and returns, while the job runs on.", section: CLUSTER_SECTION },
  after: {
    value: "JOB",
    description: "Starts the job once that job has succeeded, and fails it if that job does not succeed.",
    section: CLUSTER_SECTION,
  },
  queue: { value: "NAME", description: "Submits to this queue.", default: "`default`", section: CLUSTER_SECTION },
  priority: {
    value: "LEVEL",
    description: "Sets the priority to `VERY_HIGH`, `HIGH`, `NORMAL`, `LOW` or `VERY_LOW`.",
    default: "`NORMAL`",
    section: CLUSTER_SECTION,
  },
} as const satisfies Record<string, OptionHelp>;

/** The options that say how a job is run and followed, as they were typed. */
export type RunJobFlags = Omit<RunJobContext["options"], "slots"> & { slots?: string };

export function parseRunJobFlags(flags: RunJobFlags): RunJobContext["options"] {
  const { local, detach, dryRun, key, retryFailed, report, scratch, slots } = flags;
  if (scratch === "") throw missingValueError("--scratch");
  return {
    local,
    detach,
    dryRun,
    key,
    retryFailed,
    report,
    scratch: scratch && resolve(scratch),
    slots: slots === undefined ? undefined : parseIntegerOption("--slots", slots, 1, MAX_SLOTS),
  };
}
