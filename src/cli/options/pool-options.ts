// The options of `howdah up --pool`. Each sets the pool setting of the same name, and the settings' schema checks it.

import { badOptionError } from "../../model/errors.ts";
import { POOL_KINDS } from "../../model/pools.ts";
import type { PoolOptions } from "../../server/config/pools.ts";
import { flagOf, type OptionTable, type Values } from "../parser/options.ts";
import { integer, matching } from "./value-parsers.ts";

const ANY_POOL = "For any pool";
const SLURM = "For a Slurm pool";
const KUBERNETES = "For a Kubernetes pool";

const SETTING_OPTIONS = {
  maxWorkers: {
    value: "N",
    description: "Lets the pool have at most this many workers.",
    section: ANY_POOL,
    parse: integer(0),
  },
  minWorkers: {
    value: "N",
    description: "Keeps this many workers while no task waits.",
    default: "0",
    section: ANY_POOL,
    parse: integer(0),
  },
  idleFor: {
    value: "DURATION",
    description: "Stops a worker once it has been idle for this long.",
    default: "`5m`",
    section: ANY_POOL,
  },
  cpus: {
    value: "N",
    description: "Asks for this many CPUs for each worker.",
    default: "the site's on Slurm, and 2 on Kubernetes",
    details: "A Slurm site's default is often one CPU. Fewer, larger workers are more efficient.",
    section: ANY_POOL,
    parse: integer(0),
  },
  memory: {
    value: "SIZE",
    description: "Asks for this much memory for each worker.",
    default: "the site's on Slurm, and `4G` on Kubernetes",
    section: ANY_POOL,
  },
  gpus: {
    value: "N",
    description: "Asks for this many GPUs for each worker.",
    default: "0",
    section: ANY_POOL,
    parse: integer(0),
  },
  account: { value: "NAME", description: "Charges this account.", section: SLURM },
  partition: { value: "NAME", description: "Submits workers to this partition.", section: SLURM },
  qos: { value: "NAME", description: "Asks for this quality of service.", section: SLURM },
  timeLimit: {
    value: "DURATION",
    description: "Sets each worker's time limit, such as `4h` or `04:00:00`.",
    default: "the partition's",
    section: SLURM,
  },
  drainBefore: {
    value: "DURATION",
    description: "Stops giving a worker new tasks this long before its time limit.",
    default: "a fifth of the limit, and at most `1h`",
    section: SLURM,
  },
  setup: {
    value: "COMMAND",
    description: "Runs this Bash command before the worker, such as `module load python`.",
    details: "If the command fails, the worker does not start.",
    section: SLURM,
    repeatable: true,
  },
  scratch: {
    value: "DIR",
    description: "Keeps a worker's data in this folder, on the node's own disk.",
    default: "`$SLURM_TMPDIR`, `$TMPDIR` or `/tmp`",
    details: "Variables in the path are expanded on the node.",
    section: SLURM,
  },
  logs: {
    value: "DIR",
    description: "Keeps the workers' own logs in this shared folder, for a week.",
    default: "`~/.local/state/howdah/pools`",
    section: SLURM,
  },
  sbatch: {
    value: "OPTION",
    description: "Passes any other long option to `sbatch`, as in `--sbatch=--exclusive`.",
    section: SLURM,
    repeatable: true,
    takesOptionAsValue: true,
  },
  image: {
    value: "IMAGE",
    description: "Runs workers from this image, which must have Howdah.",
    section: KUBERNETES,
  },
  namespace: {
    value: "NAME",
    description: "Runs workers in this namespace.",
    default: "the current context's",
    section: KUBERNETES,
  },
} as const satisfies OptionTable;

export const POOL_OPTIONS = {
  pool: {
    value: "KIND",
    description: `Starts workers on ${POOL_KINDS.map((kind) => `\`${kind}\``).join(" or ")} while tasks wait.`,
    details: "The options of a pool override its [settings](settings.md#pools).",
    section: ANY_POOL,
    parse: matching(new RegExp(`^(${POOL_KINDS.join("|")})$`), POOL_KINDS.join(" or ")),
  },
  ...SETTING_OPTIONS,
} as const satisfies OptionTable;

/** Returns null if the command line asks for no pool. */
export function toPoolOptions(
  values: Values<typeof POOL_OPTIONS> & { sharedAccount?: boolean; cacheSize?: number },
): PoolOptions | null {
  const { pool: kind, sharedAccount, cacheSize } = values;
  const settings = Object.entries(values).filter(([key]) => Object.hasOwn(SETTING_OPTIONS, key));
  if (kind === undefined) {
    const [stray] = settings;
    if (stray) throw optionWithoutPoolError(flagOf(stray[0]));
    return null;
  }
  return {
    ...Object.fromEntries(settings),
    ...(sharedAccount && { sharedAccount }),
    ...(cacheSize && { cacheSize: `${cacheSize}B` }),
    kind,
  };
}

function optionWithoutPoolError(flag: string): Error {
  const localWorkerHint = ["--gpus", "--memory"].includes(flag)
    ? ` For this machine's own, add --workers 0 in its place, and run \`howdah worker start ${flag} …\` too.`
    : "";
  return badOptionError(
    `${flag} is an option of a pool.`,
    `Add --pool slurm or --pool kubernetes.${localWorkerHint}`,
  );
}
