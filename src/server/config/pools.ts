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
  maxWorkers: integerBetween(0, MAX_WORKERS),
  minWorkers: integerBetween(0, MAX_WORKERS).default(0),
  idleFor: duration.pipe(atLeast(1000, "1s")).prefault("5m"),
  startTimeout: duration.pipe(atLeast(1000, "1s")).prefault("5m"),
  giveUpAfter: duration.pipe(atLeast(2000, "2s")).prefault("15m"),
  gpus: integerBetween(0, MAX_SLOTS).default(0),
  resources: z
    .record(z.string(), integerBetween(0, 10 ** 14), "must be amounts by name, such as { licences: 2 }")
    .refine(
      (given) =>
        Object.keys(given).every((name) => RESOURCE_NAME_PATTERN.test(name) && !/^([cg]pus?|memory)$/.test(name)),
      "must name resources other than cpus, memory and gpus, in lower case",
    )
    .default({}),
  sharedAccount: z.boolean("must be true or false").default(false),
  cacheSize: size.optional(),
  command: list(text)
    .refine((words) => words.length > 0, "must not be empty")
    .optional(),
};

const slurmPoolSchema = z.strictObject({
  kind: z.literal("slurm"),
  ...commonPoolFields,
  cpus: integerBetween(1, MAX_SLOTS).optional(),
  memory: memory.optional(),
  account: word.optional(),
  partition: word.optional(),
  qos: word.optional(),
  timeLimit: slurmDuration.pipe(atLeast(60_000, "1m")).optional(),
  drainBefore: slurmDuration.optional(),
  setup: list(text).default([]),
  scratch: text.regex(/^[/$]/, "must be an absolute path, or start with a variable").optional(),
  logs: text.refine((path) => isAbsolute(path) && !path.includes("\\"), "must be an absolute path").optional(),
  sbatch: list(
    text
      .regex(/^--[a-z][a-z-]*(=.*)?$/, "must be one long option, such as --constraint=ssd")
      .refine(
        (option) => !/^--(array|wait|wrap|clusters?|job-name|output|error|export|nodes|ntasks)(=|$)/.test(option),
        "is an option that a pool cannot be given",
      ),
  ).default([]),
});

const kubernetesPoolSchema = z.strictObject({
  kind: z.literal("kubernetes"),
  ...commonPoolFields,
  cpus: integerBetween(1, MAX_SLOTS).default(2),
  memory: memory.prefault("4G"),
  image: z.string("must name an image that has Howdah").regex(/^\S+$/, "must be one word"),
  namespace: kubernetesName,
  secret: kubernetesName,
  labels: stringMap,
  annotations: stringMap,
  pod: kubernetesFields,
  container: kubernetesFields,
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
