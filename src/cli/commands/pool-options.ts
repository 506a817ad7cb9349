// The options of `howdah up --pool`. Each is a pool's setting of the same name, and the settings' rules check it.

import { Option } from "commander";
import { badOption } from "../../model/errors.ts";
import { POOL_KINDS } from "../../model/pools.ts";
import type { PoolOptions } from "../../server/config/pools.ts";
import { matching, wholeNumber } from "../values.ts";

const number = (flags: string, text: string) =>
  new Option(flags, text).argParser((value) => wholeNumber(flags.split(" ")[0]!, value, 0));
const repeated = (flags: string, text: string) =>
  new Option(flags, text).argParser((value, earlier: string[] | undefined) => [...(earlier ?? []), value]);

const settingOptions = () => [
  number("--max-workers <n>", "the most workers that the pool may have"),
  number("--min-workers <n>", "how many it keeps while nothing waits (default: 0)"),
  new Option("--idle-for <duration>", "how long a worker with no work is kept (default: 5m)"),
  number("--cpus <n>", "what to ask for each worker (default: the site's on Slurm, 2 on Kubernetes)"),
  new Option("--memory <size>", "the same (default: the site's on Slurm, 4G on Kubernetes)"),
  number("--gpus <n>", "the same (default: 0)"),
  new Option("--account <name>", "Slurm: the account to charge"),
  new Option("--partition <name>", "Slurm: the partition"),
  new Option("--qos <name>", "Slurm: the quality of service"),
  new Option("--time-limit <duration>", "Slurm: each worker's, such as 4h (default: the partition's)"),
  new Option("--drain-before <duration>", "Slurm: start no task this near the limit (default: a fifth, up to 1h)"),
  repeated("--setup <command>", "Slurm: a shell command to run before the worker; repeat it for more"),
  new Option("--scratch <folder>", "Slurm: the nodes' local disk (default: $SLURM_TMPDIR, $TMPDIR or /tmp)"),
  new Option("--logs <folder>", "Slurm: a shared folder for workers' logs (default: in ~/.local/state/howdah)"),
  repeated("--sbatch <option>", "Slurm: any other option, as in --sbatch=--exclusive; repeat it for more"),
  new Option("--image <image>", "Kubernetes: an image that has Howdah"),
  new Option("--namespace <name>", "Kubernetes: where workers run (default: the current context's)"),
];

export function poolOptions(): Option[] {
  const kind = new Option(
    "--pool <kind>",
    `start workers on ${POOL_KINDS.join(" or ")} while tasks wait`,
  ).argParser((text) =>
    matching("--pool", text, new RegExp(`^(${POOL_KINDS.join("|")})$`), POOL_KINDS.join(" or ")),
  );
  return [kind, ...settingOptions()].map((option) => option.helpGroup("Pool options:"));
}

export function poolIn(flags: { pool?: string; sharedAccount?: boolean; cacheSize?: number }): PoolOptions | null {
  const { pool: kind, sharedAccount, cacheSize } = flags;
  const valueOf = (option: Option) => (flags as Record<string, unknown>)[option.attributeName()];
  const given = settingOptions().filter((option) => valueOf(option) !== undefined);
  if (kind === undefined) {
    if (!given[0]) return null;
    const { long } = given[0];
    const here = ["--gpus", "--memory"].includes(long!)
      ? ` For this machine's own, add --workers 0 in its place, and run \`howdah worker start ${long} …\` too.`
      : "";
    throw badOption(`${long} is an option of a pool.`, `Add --pool slurm or --pool kubernetes.${here}`);
  }
  return {
    ...Object.fromEntries(given.map((option) => [option.attributeName(), valueOf(option)])),
    ...(sharedAccount && { sharedAccount }),
    ...(cacheSize && { cacheSize: `${cacheSize}B` }),
    kind,
  };
}
