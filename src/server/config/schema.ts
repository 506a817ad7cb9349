import { z } from "zod";
import { MAX_MAPS, MAX_REDUCES, MAX_SPEC_BYTES } from "../../model/limits.ts";
import { NAME_PATTERN, NAME_DESCRIPTION, RESOURCE_NAME_PATTERN } from "../../model/name-patterns.ts";
import { formatSize } from "../../util/units.ts";
import type { Resources } from "../../model/spec.ts";
import { credentialSettings } from "./credentials.ts";
import { acl } from "../../protocol/schemas/common.ts";
import { poolsSchema } from "./pools.ts";
import { duration, size, section } from "./value-schemas.ts";

/** The settings file that a tracker writes on its first start. Each value in it is also the default. */
export const DEFAULT_SETTINGS_FILE = `# The tracker reads this file again whenever it changes.
version: 1

queues:
  default:
    submit: ["*"] # Users, group:NAME, or "*" for everyone.
    administer: [] # Who may stop the queue, and see and change all of its jobs.
    waitingJobs: 100000
    weight: 1
    # minimum: { cpus: 8, memory: 32G } # It is served first while it has less.
    # preemptAfter: 2m # And after this long, takes room from others.
    # maximum: { cpus: 64, gpus: 2 }
    # runningJobs: 100
    # runningJobsPerUser: 10
    # taskMemory: 16G # The most that a task may ask for.
    # defaultTaskMemory: 2G # What a task that asks for none gets, and is held to.

pools: # These start workers while tasks wait.
  # batch: { kind: slurm, maxWorkers: 20, partition: short, cpus: 8, timeLimit: 4h }

limits:
  specSize: 5M
  tasksPerJob: ${MAX_MAPS + MAX_REDUCES}
  taskMemory: 256G
  waitingJobsPerUser: 10000
  stagedPerUser: 20G
  specsPerUser: 256M
  stdoutPerAttempt: 1G
  logPerAttempt: 16M
  logsPerUser: 20G
  requestsPerSecond: 2000

keep:
  history: 30d
  audit: 365d
  logs: 7d
  stagedFiles: 1h

cache:
  publicPrefixes: [] # URLs below these are fetched once for everyone, without credentials.

s3:
  roles: {} # By user, the role from which their temporary keys are renewed.
  roleLife: 1h
  # endpoint: https://minio.example.org # Where the roles are, if not on AWS. Also stsEndpoint: and region:

hdfs: { renewer: howdah, kerberos: false, cancelAfter: 1m } # For delegation tokens.

workerTimeout: 12s
commandWorkerTimeout: 10m # How long a lost worker's commands are waited for.
localityDelay: 3s
setAside: { afterJobs: 4, for: 10m }
hostNames: [] # Other names by which clients call this tracker.
`;

const positiveInteger = z.int("must be a whole number").min(1, "must be 1 or more");

/** A prefix gets a final slash, so that `https://a.org/pub` does not cover `https://a.org/public`. */
const urlPrefix = z
  .string()
  .refine(
    (text) => /^(https?:\/\/[^/@?#]+(\/|$)|file:\/\/\/)[^?#]*$/i.test(text) && URL.canParse(text),
    "must be an http:, https: or file: URL, with no password or query",
  )
  .transform((text) => new URL(text).href.replace(/\/?$/, "/"));

const resourceAmounts = z
  .object({ memory: size.optional() }, "must be resources by name, such as { cpus: 8, memory: 32G }")
  .catchall(z.int("must be a whole number").min(0))
  .refine(
    (given) =>
      Object.keys(given).every((name) => RESOURCE_NAME_PATTERN.test(name) && name !== "cpu" && name !== "gpu"),
    "must name cpus, memory, gpus, or a resource that workers declare",
  )
  .transform((given) => given as Resources)
  .default({});

const queueSchema = section({
  submit: acl.default(["*"]),
  administer: acl.default([]),
  waitingJobs: positiveInteger.default(100_000),
  taskMemory: size.optional(),
  defaultTaskMemory: size.optional(),
  weight: z.number("must be a number").min(0.001, "must be 0.001 or more").default(1),
  minimum: resourceAmounts,
  maximum: resourceAmounts,
  runningJobs: positiveInteger.optional(),
  runningJobsPerUser: positiveInteger.optional(),
  preemptAfter: duration.optional(),
});

export const settingsSchema = z.strictObject(
  {
    version: z.literal(1, "must be 1, which is the version that this release reads"),
    queues: z
      .record(z.string().regex(NAME_PATTERN), queueSchema, {
        error: ({ code }) =>
          code === "invalid_key" ? `a queue's name must be ${NAME_DESCRIPTION}` : "must hold the queues, by name",
      })
      .refine((queues) => Object.keys(queues).length > 0, "must hold at least one queue")
      .transform((queues) => new Map(Object.entries(queues))),
    pools: poolsSchema,
    limits: section({
      specSize: size
        .pipe(z.number().max(MAX_SPEC_BYTES, `must be at most ${formatSize(MAX_SPEC_BYTES)}`))
        .prefault("5M"),
      tasksPerJob: positiveInteger.max(MAX_MAPS + MAX_REDUCES).default(MAX_MAPS + MAX_REDUCES),
      taskMemory: size.prefault("256G"),
      waitingJobsPerUser: positiveInteger.default(10_000),
      stagedPerUser: size.prefault("20G"),
      specsPerUser: size.prefault("256M"),
      stdoutPerAttempt: size.prefault("1G"),
      logPerAttempt: size.pipe(z.number().min(1024, "must be at least 1K")).prefault("16M"),
      logsPerUser: size.prefault("20G"),
      requestsPerSecond: positiveInteger.default(2000),
    }),
    keep: section({
      history: duration.prefault("30d"),
      audit: duration.prefault("365d"),
      logs: duration.prefault("7d"),
      stagedFiles: duration.prefault("1h"),
    }),
    cache: section({ publicPrefixes: z.array(urlPrefix).default([]) }),
    workerTimeout: duration.pipe(z.number().min(2000, "must be at least 2s")).prefault("12s"),
    commandWorkerTimeout: duration.prefault("10m"),
    localityDelay: duration.prefault("3s"),
    setAside: section({ afterJobs: positiveInteger.default(4), for: duration.prefault("10m") }),
    ...credentialSettings,
    hostNames: z.array(z.hostname("must be a host name")).default([]),
  },
  {
    error: ({ code }) =>
      code === "invalid_type" ? "the file must hold settings, starting with `version: 1`" : undefined,
  },
);

/** Sizes are bytes and durations are milliseconds. */
export type TrackerSettings = z.output<typeof settingsSchema>;
export type QueueSettings = z.output<typeof queueSchema>;
