// The messages that a worker sends to its tracker. ../worker-link.ts describes the link, and the tracker's messages.

import { z } from "zod";
import { CACHE_ENTRY_STATES } from "../../model/files/cache-stats.ts";
import { MAX_MAPS, MAX_REDUCES, MAX_SLOTS } from "../../model/limits.ts";
import { MAX_INLINE_LOG_BYTES } from "../worker-link.ts";
import type { AttemptReport } from "../messages.ts";
import { RACK_PATTERN } from "../../model/name-patterns.ts";
import { SETUP_PHASES } from "../../model/attempts/phases.ts";
import { MAX_HOT_KEY_CHARACTERS, type AttemptEvent } from "../../model/attempts/task-work.ts";
import { attemptFailure, attemptId, count, counters, jobId, storableText, name, resources } from "./common.ts";
import { schemaFields, inferenceResult, inputSchema } from "./inference.ts";

const { object, literal, discriminatedUnion: oneOf } = z;
const MAX_HOT_KEYS = 100;
const secret = z.string().min(32).max(200);

const sha256 = z.hex().length(64).nullable();
const sourceVersion = object({ digest: sha256, validator: sha256 });

/** The limit allows for base64, which is longer than the bytes that it encodes. */
const inlineLog = z
  .string()
  .max(2 * MAX_INLINE_LOG_BYTES)
  .optional();

const logSizes = object({ stdout: count, stderr: count });

const split = object({
  file: object({ path: z.string(), size: count, version: z.string() }),
  start: count,
  length: count,
  aligned: z.boolean(),
  hosts: z.array(z.string()).optional(),
  input: count.optional(),
  linesBefore: count.optional(),
  quotes: z.boolean().optional(),
});

const outcome = oneOf("kind", [
  object({
    kind: literal("succeeded"),
    result: object({
      plan: z.array(z.array(split).min(1)).max(MAX_MAPS).optional(),
      layout: object({
        reduces: count.max(MAX_REDUCES),
        boundaries: z.array(z.base64()).max(MAX_REDUCES).nullable(),
        inputBytes: count,
        folderColumns: z.array(schemaFields).optional(),
      }).optional(),
      inputSchema: inputSchema.optional(),
      inferred: inferenceResult.optional(),
      mapOutput: object({
        bytes: count,
        digest: z.number(),
        heaviest: z.array(z.tuple([count, count])),
      }).optional(),
      hotKeys: z
        .array(
          object({ partition: count, key: z.string().max(MAX_HOT_KEY_CHARACTERS), records: count, bytes: count }),
        )
        .max(MAX_HOT_KEYS)
        .optional(),
      wasPublished: z.boolean().optional(),
      isRecorded: z.boolean().optional(),
      files: z
        .array(object({ name: z.string(), size: count, checksum: count.optional(), ticket: z.string().optional() }))
        .optional(),
      counters: counters.optional(),
    }),
  }),
  object({ kind: literal("failed"), failure: attemptFailure }),
  object({ kind: literal("killed") }),
]);

/**
 * Events come from runners, which run users' code. They are checked apart from the message that carries them, so that
 * a malformed event fails its attempt and does not close its worker's connection.
 */
export const attemptEvent = oneOf("kind", [
  object({
    kind: literal("progress"),
    progress: object({
      fraction: z.number().min(0),
      scratchBytes: z.number(),
      status: z.string(),
      stderrTail: z.string(),
      waitsFor: z.string().optional(),
      phase: z.enum(SETUP_PHASES).optional(),
    }),
  }),
  object({ kind: literal("sources"), versions: z.array(sourceVersion.nullable()) }),
  object({ kind: literal("commitRequested") }),
  object({ kind: literal("warning"), text: z.string() }),
  object({ kind: literal("ended"), outcome }),
]) satisfies z.ZodType<AttemptEvent>;

const hints = z.array(z.tuple([z.string().max(64), count]));
export const cacheStats = object({
  budgetBytes: count,
  reservedBytes: count,
  entries: z.record(z.enum(CACHE_ENTRY_STATES), count),
  longestStallMs: count,
  totals: z.record(z.enum(["hits", "misses", "evictions", "failures", "cancellations", "downloadedBytes"]), count),
});

export type WorkerHealth = z.infer<typeof workerHealth>;
const workerHealth = object({
  /** Why the worker can take no work. Null if it can. */
  unhealthyReason: z.string().max(1000).nullable(),
  cache: cacheStats,
});

export type WorkerInventory = z.infer<typeof workerInventory>;
const workerInventory = object({
  /** The attempts that are running, and the ended attempts that the tracker has not acknowledged. */
  attempts: z.array(attemptId),
  jobs: z.array(jobId),
});

export type HelloMessage = z.infer<typeof helloMessage>;
const helloMessage = object({
  kind: literal("hello"),
  version: count,
  name,
  /** A secret that lasts as long as the worker's folder. It tells a restart from another worker of the same name. */
  identity: secret,
  /** A secret that lasts as long as the worker's process. It lets the worker download the files of its attempts. */
  session: secret,
  url: z.url({ protocol: /^https?$/ }).regex(/^\w+:\/\/[\w.:[\]-]{1,300}$/),
  host: storableText(256),
  capacity: resources.refine(({ cpus = 0 }) => cpus >= 1 && cpus <= MAX_SLOTS, "must have some cpus"),
  rack: z.string().regex(RACK_PATTERN).nullable(),
  publicKey: z.string().max(2000),
  /** The latest database position that any tracker has reported to a worker in this folder. */
  lastSeenPosition: object({ cluster: count, term: count, commits: count }).optional(),
});

export type ReadyMessage = z.infer<typeof readyMessage>;
const readyMessage = object({ kind: literal("ready"), ...workerInventory.shape, hints, ...workerHealth.shape });

const attemptReport: z.ZodType<AttemptReport> = object({
  attempt: attemptId,
  // `attemptEvent` checks this field later.
  event: z.custom<AttemptEvent>(),
  freeScratchBytes: z.number(),
  logBytes: logSizes,
  phases: z.tuple([count, count, count]).optional(),
});

export type WorkerToTrackerMessage = z.infer<typeof workerToTrackerMessage>;
export const workerToTrackerMessage = oneOf("kind", [
  helloMessage,
  readyMessage,
  // Large files that the worker's cache has gained. A hint with 0 bytes stands for a file that it has lost.
  object({ kind: literal("cacheHints"), hints }),
  object({
    kind: literal("report"),
    report: attemptReport,
    logContents: object({ stdout: inlineLog, stderr: inlineLog }).optional(),
  }),
  object({ kind: literal("heartbeat"), ...workerHealth.shape }),
  // Logs that an earlier process left in the worker's folder. The tracker acknowledges them as it does an attempt's
  // end.
  object({ kind: literal("orphanedLogs"), attempt: attemptId, sizes: logSizes }),
  // The worker is shutting down and kills its attempts. It still reports their ends and serves their logs.
  object({ kind: literal("stopping") }),
  // The worker has shut down, so the tracker need not wait for it to come back.
  object({ kind: literal("leave") }),
]);
