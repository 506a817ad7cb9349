// The options of `howdah up --pool`. Each is a pool's setting of the same name, and the settings' rules check it.

import { Option } from "commander";
import { badOptionError } from "../../model/errors.ts";
import { POOL_KINDS } from "../../model/pools.ts";
import type { PoolOptions } from "../../server/config/pools.ts";
import { checkOptionPattern, parseIntegerOption } from "./value-parsers.ts";

const integerOption = (flags: string, text: string) =>
  new Option(flags, text).argParser((value) => parseIntegerOption(flags.split(" ")[0]!, value, 0));
const repeatableOption = (flags: string, text: string) =>
  new Option(flags, text).argParser((value, earlier: string[] | undefined) => [...(earlier ?? []), value]);

const settingOptions = () => [
  integerOption("--max-workers <n>", "the most workers that the pool may have"),
  integerOption("--min-workers <n>", "how many it keeps while nothing waits (default: 0)"),
  new Option("--idle-for <duration>", "how long a worker with no work is kept (default: 5m)"),
  integerOption("--cpus <n>", "what to ask for each worker (default: the site's on Slurm, 2 on Kubernetes)"),
  new Option("--memory <size>", "the same (default: the site's on Slurm, 4G on Kubernetes)"),
  integerOption("--gpus <n>", "the same (default: 0)"),
  new Option("--account <name>", "Slurm: the account to charge"),
  new Option("--partition <name>", "Slurm: the partition"),
  new Option("--qos <name>", "Slurm: the quality of service"),
  new Option("--time-limit <duration>", "Slurm: each worker's, such as 4h (default: the partition's)"),
  new Option("--drain-before <duration>", "Slurm: start no task this near the limit (default: a fifth, up to 1h)"),
  repeatableOption("--setup <command>", "Slurm: a shell command to run before the worker; repeat it for more"),
  new Option("--scratch <folder>", "Slurm: the nodes' local disk (default: $SLURM_TMPDIR, $TMPDIR or /tmp)"),
  new Option("--logs <folder>", "Slurm: a shared folder for workers' logs (default: in ~/.local/state/howdah)"),
  repeatableOption("--sbatch <option>", "Slurm: any other option, as in --sbatch=--exclusive; repeat it for more"),
  new Option("--image <image>", "Kubernetes: an image that has Howdah"),
  new Option("--namespace <name>", "Kubernetes: where workers run (default: the current context's)"),
];

export function createPoolOptions(): Option[] {
  const kind = new Option(
    "--pool <kind>",
    `start workers on ${POOL_KINDS.join(" or ")} while tasks wait`,
  ).argParser((text) =>
    checkOptionPattern("--pool", text, new RegExp(`^(${POOL_KINDS.join("|")})$`), POOL_KINDS.join(" or ")),
  );
  return [kind, ...settingOptions()].map((option) => option.helpGroup("Pool options:"));
}

export function toPoolOptions(flags: {
  pool?: string;
  sharedAccount?: boolean;
  cacheSize?: number;
}): PoolOptions | null {
  const { pool: kind, sharedAccount, cacheSize } = flags;
  const valueOf = (option: Option) => (flags as Record<string, unknown>)[option.attributeName()];
  const given = settingOptions().filter((option) => valueOf(option) !== undefined);
  if (kind === undefined) {
    if (!given[0]) return null;
    const { long } = given[0];
    const localWorkerHint = ["--gpus", "--memory"].includes(long!)
      ? ` For this machine's own, add --workers 0 in its place, and run \`howdah worker start ${long} …\` too.`
      : "";
    throw badOptionError(
      `${long} is an option of a pool.`,
      `Add --pool slurm or --pool kubernetes.${localWorkerHint}`,
    );
  }
  return {
    ...Object.fromEntries(given.map((option) => [option.attributeName(), valueOf(option)])),
    ...(sharedAccount && { sharedAccount }),
    ...(cacheSize && { cacheSize: `${cacheSize}B` }),
    kind,
  };
}
