import { z } from "zod";
import { CACHE_ENTRY_STATES } from "../../model/files/cache-stats.ts";
import { MAX_MAPS, MAX_REDUCES, MAX_SLOTS } from "../../model/limits.ts";
import { MAX_INLINE_LOG_BYTES, type WorkerToTrackerMessage } from "../worker-link.ts";
import type { AttemptEvent } from "../messages.ts";
import { RACK_PATTERN } from "../../model/name-patterns.ts";
import { SETUP_PHASES } from "../../model/attempts/phases.ts";
import { MAX_HOT_KEY_CHARACTERS } from "../../model/attempts/task-work.ts";
import { attemptFailure, attemptId, count, counters, jobId, storableText, name, resources } from "./common.ts";
import { schemaFields, inferenceResult, inputSchema } from "./inference.ts";

const { object, literal, discriminatedUnion: oneOf } = z;
const MAX_HOT_KEYS = 100;
const secret = z.string().min(32).max(200);

const sha256 = z.hex().length(64).nullable();
const sourceVersion = object({ digest: sha256, validator: sha256 });

/** Base64 is longer than its bytes. */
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

/** News comes from runners, so it is checked apart: a bad one must cost its attempt, and not its worker's connection. */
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
const health = { unhealthyReason: z.string().max(1000).nullable(), cache: cacheStats };

export const workerToTrackerMessage = oneOf("kind", [
  object({
    kind: literal("hello"),
    version: count,
    name,
    identity: secret,
    session: secret,
    url: z.url({ protocol: /^https?$/ }).regex(/^\w+:\/\/[\w.:[\]-]{1,300}$/),
    host: storableText(256),
    capacity: resources.refine(({ cpus = 0 }) => cpus >= 1 && cpus <= MAX_SLOTS, "must have some cpus"),
    rack: z.string().regex(RACK_PATTERN).nullable(),
    publicKey: z.string().max(2000),
    lastSeenPosition: object({ cluster: count, term: count, commits: count }).optional(),
  }),
  object({ kind: literal("ready"), attempts: z.array(attemptId), jobs: z.array(jobId), hints, ...health }),
  object({ kind: literal("cacheHints"), hints }),
  object({
    kind: literal("report"),
    report: object({
      attempt: attemptId,
      event: z.custom<AttemptEvent>(),
      freeScratchBytes: z.number(),
      logBytes: logSizes,
      phases: z.tuple([count, count, count]).optional(),
    }),
    logContents: object({ stdout: inlineLog, stderr: inlineLog }).optional(),
  }),
  object({ kind: literal("heartbeat"), ...health }),
  object({ kind: literal("orphanedLogs"), attempt: attemptId, sizes: logSizes }),
  object({ kind: literal("stopping") }),
  object({ kind: literal("leave") }),
]) satisfies z.ZodType<WorkerToTrackerMessage>;
