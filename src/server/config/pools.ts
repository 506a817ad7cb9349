import { isAbsolute } from "node:path";
import { z } from "zod";
import { MAX_SLOTS, MiB } from "../../model/limits.ts";
import { RESOURCE_NAME_PATTERN } from "../../model/name-patterns.ts";
import { POOL_KINDS } from "../../model/pools.ts";
import { DURATION_DESCRIPTION, parseDuration } from "../../util/units.ts";
import type { PoolSettings } from "../../autoscale/provider.ts";
import { parseSlurmTime } from "../../autoscale/slurm/squeue.ts";
import { duration, quantitySchema, size } from "./value-schemas.ts";

const MAX_WORKERS = 10_000;
/** A pool's name becomes part of the names of Kubernetes Jobs, which may have 63 characters. */
const POOL_NAME = /^[a-z]([a-z\d-]{0,28}[a-z\d])?$/;
const POOL_NAME_FORM = "up to 30 lower-case letters, digits and hyphens, starting with a letter";

const integerBetween = (min: number, max: number) =>
  z.int("must be a whole number").min(min, `must be ${min} or more`).max(max, `must be at most ${max}`);
const atLeast = (min: number, form: string) => z.number().min(min, `must be at least ${form}`);
const text = z.string("must be text").regex(/^[^\0]+$/, "must not be empty");
/** A name without spaces. Numbers are accepted, because some sites number their Slurm accounts. */
const word = z
  .union([z.string(), z.int().transform(String)], "must be a name")
  .pipe(z.string().regex(/^[^\s\0]+$/, "must be one word"));
/** A list, or a single string that stands for a list of one. */
const list = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(item, "must be a list"));
const kubernetesName = word
  .pipe(z.string().regex(/^[a-z\d][a-z\d.-]{0,252}$/, "must be a Kubernetes name"))
  .optional();
const stringMap = z.record(z.string(), z.string("must be text, so put it in quotes")).default({});
const kubernetesFields = z
  .record(z.string(), z.unknown(), "must hold Kubernetes's own fields, by name")
  .default({});
const memory = size.pipe(atLeast(64 * MiB, "64M"));
/** Slurm's shorter forms are refused, since 4:00 means minutes to Slurm and hours to most people. */
const slurmDuration = quantitySchema(
  (value) => parseDuration(value) ?? (/:.*:/.test(value) ? parseSlurmTime(value) : null),
  `${DURATION_DESCRIPTION}, or [DAYS-]HH:MM:SS`,
);

const commonPoolFields = {
  maxWorkers: integerBetween(0, MAX_WORKERS).describe(
    "The most workers that the pool has at a time, including workers that are still queued or are being stopped.",
  ),
  minWorkers: integerBetween(0, MAX_WORKERS)
    .default(0)
    .describe("The number of workers that the pool keeps while no task waits."),
  idleFor: duration
    .pipe(atLeast(1000, "1s"))
    .prefault("5m")
    .describe(
      "How long an idle worker is kept. A request for a worker that is still queued is cancelled after the same time without work.",
    ),
  startTimeout: duration
    .pipe(atLeast(1000, "1s"))
    .prefault("5m")
    .describe(
      "A worker that runs for this long without joining the cluster is stopped, and the pool [backs off](../guides/autoscaling.md#when-launches-fail).",
    ),
  giveUpAfter: duration
    .pipe(atLeast(2000, "2s"))
    .prefault("15m")
    .describe("A worker whose tracker has not answered for this long exits, and so frees its machine."),
  gpus: integerBetween(0, MAX_SLOTS)
    .default(0)
    .describe(
      "The number of GPUs to ask for, for each worker. On Kubernetes it is the request and the limit of `nvidia.com/gpu`.",
    ),
  resources: z
    .record(z.string(), integerBetween(0, 10 ** 14), "must be amounts by name, such as { licences: 2 }")
    .refine(
      (given) =>
        Object.keys(given).every((name) => RESOURCE_NAME_PATTERN.test(name) && !/^([cg]pus?|memory)$/.test(name)),
      "must name resources other than cpus, memory and gpus, in lower case",
    )
    .default({})
    .describe("Any other resources that each worker offers to tasks, such as `{ licences: 2 }`."),
  sharedAccount: z
    .boolean("must be true or false")
    .default(false)
    .describe(
      "Whether the workers run all users' tasks under the one [OS account](../guides/security.md#os-accounts) that the workers themselves run as. Otherwise a worker that is not root runs only the tasks of the user `admin`.",
    ),
  cacheSize: size
    .optional()
    .meta({ description: "The size of each worker's dependency cache.", whenUnset: "`10G`" }),
  command: list(text)
    .refine((words) => words.length > 0, "must not be empty")
    .optional()
    .meta({
      description:
        "The command that runs Howdah on a worker's machine, as a list of the program and its arguments, such as `[/opt/node/bin/howdah]`.",
      whenUnset: "the tracker's own Node and Howdah on Slurm, and `howdah` on Kubernetes",
    }),
};

const slurmPoolSchema = z.strictObject({
  kind: z.literal("slurm"),
  ...commonPoolFields,
  cpus: integerBetween(1, MAX_SLOTS).optional().meta({
    description:
      "The number of CPUs to ask for, for each worker. A worker takes its size from what Slurm gives it. Fewer, larger workers are more efficient.",
    whenUnset: "the site's, which is often 1",
  }),
  memory: memory
    .optional()
    .meta({ description: "The memory to ask for, for each worker.", whenUnset: "the site's" }),
  account: word.optional().describe("The account to charge, as for `sbatch`."),
  partition: word.optional().describe("The partition, as for `sbatch`."),
  qos: word.optional().describe("The quality of service, as for `sbatch`."),
  timeLimit: slurmDuration
    .pipe(atLeast(60_000, "1m"))
    .optional()
    .meta({ description: "Each worker's time limit, such as `4h` or `04:00:00`.", whenUnset: "the partition's" }),
  drainBefore: slurmDuration.optional().meta({
    description: "How long before its time limit a worker stops accepting tasks.",
    whenUnset: "a fifth of the limit, and at most `1h`",
  }),
  setup: list(text)
    .default([])
    .describe(
      "Bash commands that run before the worker, such as `module load python`. If one of them fails, the worker does not start.",
    ),
  scratch: text.regex(/^[/$]/, "must be an absolute path, or start with a variable").optional().meta({
    description: "A folder on the node's own disk. Variables in it are expanded on the node.",
    whenUnset: "`$SLURM_TMPDIR`, `$TMPDIR` or `/tmp`",
  }),
  logs: text
    .refine((path) => isAbsolute(path) && !path.includes("\\"), "must be an absolute path")
    .optional()
    .meta({
      description: "A shared folder for the workers' own logs, which are kept for a week.",
      whenUnset: "`~/.local/state/howdah/pools`",
    }),
  sbatch: list(
    text
      .regex(/^--[a-z][a-z-]*(=.*)?$/, "must be one long option, such as --constraint=ssd")
      .refine(
        (option) => !/^--(array|wait|wrap|clusters?|job-name|output|error|export|nodes|ntasks)(=|$)/.test(option),
        "is an option that a pool cannot be given",
      ),
  )
    .default([])
    .describe("Any other long options for `sbatch`, such as `--exclusive`."),
});

const kubernetesPoolSchema = z.strictObject({
  kind: z.literal("kubernetes"),
  ...commonPoolFields,
  cpus: integerBetween(1, MAX_SLOTS).default(2).describe("Each Pod's request for CPUs."),
  memory: memory.prefault("4G").describe("Each Pod's request for memory, which is also its limit."),
  image: z
    .string("must name an image that has Howdah")
    .regex(/^\S+$/, "must be one word")
    .describe("The workers' image. It must have `howdah` on its `PATH`, unless `command` says where Howdah is."),
  namespace: kubernetesName.meta({
    description: "The namespace in which the workers run. The Helm chart grants rights only in its own namespace.",
    whenUnset: "the tracker's",
  }),
  secret: kubernetesName.meta({
    description:
      "The Secret in which the tracker puts the workers' token. It is made if it is missing. With the Helm chart, set it to `howdah-worker`.",
    whenUnset: "`howdah-CLUSTER-POOL`",
  }),
  labels: stringMap.describe("Labels for the Pods."),
  annotations: stringMap.describe("Annotations for the Pods."),
  pod: kubernetesFields.describe("Kubernetes fields that are merged into each Pod's spec."),
  container: kubernetesFields.describe("Kubernetes fields that are merged into each Pod's container."),
});

export const POOL_KEYS = Object.keys({ ...slurmPoolSchema.shape, ...kubernetesPoolSchema.shape });

const poolSchema: z.ZodType<PoolSettings> = z
  .discriminatedUnion(
    "kind",
    [slurmPoolSchema, kubernetesPoolSchema],
    `must have a kind, which is ${POOL_KINDS.join(" or ")}`,
  )
  .refine(({ minWorkers, maxWorkers }) => minWorkers <= maxWorkers, {
    path: ["minWorkers"],
    error: "must not be more than the most workers that the pool may have",
  })
  .refine((given) => given.kind !== "slurm" || (given.drainBefore ?? 0) < (given.timeLimit ?? Infinity), {
    path: ["drainBefore"],
    error: "must be shorter than the time limit",
  });

export const poolsSchema = z
  .preprocess(
    (value) => value ?? {},
    z.record(z.string().regex(POOL_NAME), poolSchema, {
      error: ({ code }) =>
        code === "invalid_key" ? `a pool's name must be ${POOL_NAME_FORM}` : "must hold the pools, by name",
    }),
  )
  .transform((pools) => new Map(Object.entries(pools)));

/** A pool from the command line, in the form that the settings file uses. The pool's name is its kind. */
export type PoolOptions = { kind: string } & Record<string, unknown>;

/** Adds the command line's pool to the file's values. The options override what the file says about the same pool. */
export function withPoolOptions(values: unknown, options: PoolOptions | null): unknown {
  const isMapping = (value: unknown): value is Record<string, object | undefined> =>
    typeof value === "object" && value !== null && !Array.isArray(value);
  if (!options || !isMapping(values)) return values;
  const pools = values.pools ?? {};
  if (!isMapping(pools)) return values;
  return { ...values, pools: { ...pools, [options.kind]: { ...pools[options.kind], ...options } } };
}
