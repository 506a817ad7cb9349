// The schema of the tracker's settings file. docs/reference/settings.md is made from its descriptions and defaults.
// `whenUnset` says what applies to a setting that has no default value.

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

/** A URL prefix. It gets a final slash, so that `https://a.org/pub` does not cover `https://a.org/public`. */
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
  submit: acl
    .default(["*"])
    .describe('Who may submit jobs: an ACL of user names, `group:NAME`, or `"*"` for everyone.'),
  administer: acl.default([]).describe("Who may stop and start the queue, and see and change all of its jobs."),
  waitingJobs: positiveInteger
    .default(100_000)
    .describe("The most jobs that may wait in the queue. A job waits until its first task starts."),
  taskMemory: size.optional().meta({
    description:
      "The most memory that a task in this queue may ask for. It can lower `limits.taskMemory`, but cannot raise it.",
    whenUnset: "`limits.taskMemory`",
  }),
  defaultTaskMemory: size
    .optional()
    .describe("The memory that a task gets, and is limited to, if it asks for none."),
  weight: z
    .number("must be a number")
    .min(0.001, "must be 0.001 or more")
    .default(1)
    .describe("The queue's share of the cluster, relative to the other queues."),
  minimum: resourceAmounts.describe(
    "The queue is served first until it has this much, such as `{ cpus: 8, memory: 32G }`. The minimum counts as met once the queue has enough of any one of its resources.",
  ),
  maximum: resourceAmounts.describe(
    "The queue never gets more than this, such as `{ cpus: 64, gpus: 2 }`, even on an idle cluster.",
  ),
  runningJobs: positiveInteger.optional().meta({
    description: "The most jobs that run at a time. A job counts as running once its first task has started.",
    whenUnset: "no limit",
  }),
  runningJobsPerUser: positiveInteger
    .optional()
    .meta({ description: "The most jobs that run at a time for each user of the queue.", whenUnset: "no limit" }),
  preemptAfter: duration.optional().meta({
    description:
      "After this long below its minimum, the queue kills the newest tasks of other queues. Those tasks run again, and the kill does not count as a failure.",
    whenUnset: "never",
  }),
});

export const settingsSchema = z.strictObject(
  {
    version: z
      .literal(1, "must be 1, which is the version that this release reads")
      .describe("The version of the file's format, which must be 1."),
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
        .prefault("5M")
        .describe(
          "The largest size of a job's spec: the description of the job that the client sends, including its environment.",
        ),
      tasksPerJob: positiveInteger
        .max(MAX_MAPS + MAX_REDUCES)
        .default(MAX_MAPS + MAX_REDUCES)
        .describe("The most tasks that one job may have."),
      taskMemory: size.prefault("256G").describe("The most memory that a task may ask for."),
      waitingJobsPerUser: positiveInteger.default(10_000).describe("The most jobs that one user may have waiting."),
      stagedPerUser: size
        .prefault("20G")
        .describe(
          "The total size of the staged files of one user's unfinished jobs. A staged file is one that the client uploaded to the tracker, to ship it to tasks.",
        ),
      specsPerUser: size.prefault("256M").describe("The total size of the specs of one user's unfinished jobs."),
      stdoutPerAttempt: size
        .prefault("1G")
        .describe(
          "The most stdout that one attempt may write. An attempt that writes more fails with `STDOUT_TOO_LARGE`.",
        ),
      logPerAttempt: size
        .pipe(z.number().min(1024, "must be at least 1K"))
        .prefault("16M")
        .describe(
          "The most stderr that is kept for one attempt. If the attempt writes more, only the end is kept.",
        ),
      logsPerUser: size
        .prefault("20G")
        .describe(
          "The total size of one user's stdout and stderr in the database. Beyond it, stderr is dropped, and an attempt that writes stdout fails with `LOG_QUOTA`.",
        ),
      requestsPerSecond: positiveInteger
        .default(2000)
        .describe("The most HTTP requests that each user may make in a second."),
    }),
    keep: section({
      history: duration.prefault("30d").describe("How long a job stays in the history after it ends."),
      audit: duration.prefault("365d").describe("How long a record stays in the audit log."),
      logs: duration.prefault("7d").describe("How long a job's stdout and stderr are kept after the job ends."),
      stagedFiles: duration.prefault("1h").describe("How long a staged file is kept once no job needs it."),
    }),
    cache: section({
      publicPrefixes: z
        .array(urlPrefix)
        .default([])
        .describe(
          "URLs below these prefixes, such as `https://data.example.org/models/`, are fetched once for all users, without credentials.",
        ),
    }),
    workerTimeout: duration
      .pipe(z.number().min(2000, "must be at least 2s"))
      .prefault("12s")
      .describe("A worker that has been silent for this long is `LOST`. The minimum is `2s`."),
    commandWorkerTimeout: duration
      .prefault("10m")
      .describe("How long the tracker waits for a lost worker that was running a command job's task."),
    localityDelay: duration
      .prefault("3s")
      .describe(
        "How long a map task waits for a worker on a host that has its input. It then waits as long again for a worker in the same rack.",
      ),
    setAside: section({
      afterJobs: positiveInteger
        .default(4)
        .describe(
          "A worker is [blocklisted](../concepts/fault-tolerance.md#workers-on-which-tasks-keep-failing) once this many jobs within three hours have succeeded, although their attempts failed on that worker.",
        ),
      for: duration.prefault("10m").describe("How long a worker stays on the blocklist."),
    }),
    ...credentialSettings,
    hostNames: z
      .array(z.hostname("must be a host name"))
      .default([])
      .describe("Other host names by which clients call the tracker. A request for an unknown name is refused."),
  },
  {
    error: ({ code }) =>
      code === "invalid_type" ? "the file must hold settings, starting with `version: 1`" : undefined,
  },
);

/** Sizes are bytes and durations are milliseconds. */
export type TrackerSettings = z.output<typeof settingsSchema>;
export type QueueSettings = z.output<typeof queueSchema>;
