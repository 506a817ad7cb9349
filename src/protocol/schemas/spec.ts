import { z } from "zod";
import {
  MAX_DEPENDENCIES,
  MAX_GRACE_MS,
  MAX_MAPS,
  MAX_MERGE_FACTOR,
  MAX_REDUCES,
  MAX_SORT_BUFFER_BYTES,
} from "../../model/limits.ts";
import type { JobKind } from "../../model/job-kinds.ts";
import { CODEC_NAMES } from "../../model/codecs.ts";
import { isUrlSource } from "../../model/files/shipped-files.ts";
import { JOB_BUNDLE_NAME, TASK_VARIABLE_SOURCES, type JobSpec } from "../../model/spec.ts";
import { acl, count, internal, jobId, storableText, name, priority, resources, sha256 } from "./common.ts";
import { storeAccessMap, location } from "./locations.ts";
import {
  framing,
  inputFormat,
  libraryMappers,
  libraryReducers,
  outputFormat,
  writableTypes,
} from "./record-formats.ts";

import { ADAPTER_JAR_NAME, HADOOP_JARS_NAME, JOB_FILES_NAME } from "../../model/java-job.ts";

const MAX_SHIPPED_FILES = 10_000;
const { strictObject: object, literal, discriminatedUnion: oneOf } = z;

const positiveInt = z.int().min(1);
const nonNegativeInt32 = z.int32().min(0);
const path = z.string().regex(/^\/[^\0]*$/, "must be an absolute path");
const command = z.tuple([z.string().min(1)], z.string());
const environment = z.record(z.string(), z.string());

/** Whether the text is exactly as `URL` would write it, so that it can safely be compared with a public prefix. */
function isNormalizedUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : null;
  const isReadable = url?.protocol === "file:" ? url.host === "" && !/%(2f|00)/i.test(text) : /^https?:/.test(text);
  return url?.href === text && isReadable && url.username + url.password + url.hash === "";
}

const shippedFile = object({
  source: z
    .string()
    .max(8192)
    .refine(
      (text) => location.safeParse(text).success || isNormalizedUrl(text),
      "must be an absolute path, one on S3 or HDFS, or a file:, http: or https: URL in normal form with no password",
    ),
  name: z
    .string()
    .max(255)
    .regex(/^(?!\.\.?$)[^/\0]+$/, "must be a plain file name"),
  archive: z.enum(["zip", "tar"]).nullable().default(null),
  staged: object({ sha256, bytes: count, isFolder: z.boolean().default(false) }).optional(),
  sha256: sha256.optional(),
  authorization: z
    .string()
    .regex(/^[ -~]{1,8192}$/, "must be a header's value")
    .optional(),
  visibility: literal("job").optional(),
}).refine(({ source, staged }) => isUrlSource(source) === (staged === undefined), {
  path: ["staged"],
  error: "must be given for a path, and not for a URL",
});

const taskResources = resources
  .refine(({ cpus = 0 }) => cpus >= 1, "must have at least 1 of cpus")
  .default({ cpus: 1 });

const sharedPathProbe = object({ path, inode: z.string().nullable(), disk: z.string().optional() });
const ownedOutput = object({ path: location, jobs: z.array(storableText(100)), successMarker: z.boolean() });
export const outputWithProbes = ownedOutput.extend({ landmarks: z.array(sharedPathProbe) });

const commonFields = {
  name: storableText(1000).default("job"),
  user: storableText(256).nullable().default(null),
  queue: storableText(256).default("default"),
  priority: priority.default("NORMAL"),
  resources: object({ map: taskResources, reduce: taskResources }).prefault({}),
  acls: object({ view: acl.default([]), modify: acl.default([]) }).prefault({}),
  after: z.array(jobId).max(MAX_DEPENDENCIES).default([]),
  submitDirectory: path.default("/"),
  files: z
    .array(shippedFile)
    .max(MAX_SHIPPED_FILES)
    .refine((files) => new Set(files.map((each) => each.name)).size === files.length, "must have different names")
    .default([]),
  landmarks: internal(z.array(sharedPathProbe).default([])),
  stores: storeAccessMap.optional(),
  umask: z.int().min(0).max(0o777).optional(),
  environment: environment.default({}),
  taskVariables: z
    .record(z.string(), z.enum(TASK_VARIABLE_SOURCES))
    .default({ HOWDAH_TASK_INDEX: "index", HOWDAH_JOB_ID: "jobId" }),
  silenceTimeoutMs: z.number().min(1).nullable().default(null),
  showStderr: z.boolean().default(false),
  rerunOf: internal(jobId.optional()),
  replaces: internal(jobId.optional()),
  partialOutputOf: internal(jobId.optional()),
  namedAfter: internal(z.array(jobId).max(MAX_DEPENDENCIES).optional()),
  neededOutputs: internal(z.array(ownedOutput).max(MAX_DEPENDENCIES).optional()),
  pipelineInputs: internal(z.array(location).optional()),
};

const indexRange = object({ first: count, last: count, step: positiveInt }).refine(
  ({ first, last }) => first <= last,
  "must not run backwards",
);

const keyRule = oneOf("kind", [
  object({ kind: literal("none") }),
  object({ kind: literal("offset") }),
  object({ kind: literal("line") }),
  object({ kind: literal("fields"), separator: z.string().min(1), count: nonNegativeInt32 }),
]);
const layout = object({ parts: z.enum(["key", "value", "both"]), separator: z.string() });

const identity = object({ kind: literal("identity") });
const aggregate = object({ kind: literal("aggregate") });
const program = object({
  kind: literal("program"),
  command,
  environment,
  stdin: layout,
  stdout: keyRule,
  stdinFraming: framing.optional(),
  stdoutFraming: framing.optional(),
  mustExitZero: z.boolean(),
  mayStopAfterRecords: z.number().nullable(),
});

const keyRanges = {
  separator: z.string().min(1),
  ranges: z.array(
    object({
      startField: nonNegativeInt32.min(1),
      startByte: nonNegativeInt32.min(1),
      endField: nonNegativeInt32,
      endByte: nonNegativeInt32,
      numeric: z.boolean(),
      reverse: z.boolean(),
    }),
  ),
};
const retryPolicy = object({ maxAttempts: positiveInt, toleratedFailurePercent: z.number().min(0).max(100) });
/** Hadoop's users write the largest 64-bit number to mean no limit. */
const byteBound = z.number().min(0);

/** A nonce has 48 bits for its time. */
const nonceTimeMs = count.lt(2 ** 48);

const destination = object({
  path: location,
  overwrite: z.boolean().default(false),
  completes: internal(z.boolean().optional()),
  earlierJobs: internal(z.array(z.uuid()).optional()),
  firstSubmittedMs: internal(nonceTimeMs.optional()),
  successMarker: z.boolean().default(true),
});

const mapReduceSettings = {
  sortBufferBytes: z.int().min(1024).max(MAX_SORT_BUFFER_BYTES),
  mergeFactor: z.int().min(2).max(MAX_MERGE_FACTOR),
  retries: object({ map: retryPolicy, reduce: retryPolicy }),
  tactics: object({
    slowStart: z.number().min(0).max(1),
    speculative: object({ map: z.boolean(), reduce: z.boolean() }),
    maxRunning: object({ map: positiveInt.nullable(), reduce: positiveInt.nullable() }),
    maxFailuresPerWorker: positiveInt,
    maxReduceInputBytes: byteBound.nullable(),
  }),
  maxUserCounters: count,
};

const shippedName = z.string().max(255);
const jvmSettings = object({ options: z.array(z.string()), environment });
const REQUIRED_JAVA_FILES = [ADAPTER_JAR_NAME, HADOOP_JARS_NAME, JOB_FILES_NAME];

const stepSpec = oneOf("kind", [
  object({
    kind: literal("java"),
    ...commonFields,
    ...mapReduceSettings,
    inputs: z.array(location),
    maps: count.max(MAX_MAPS),
    reduces: count.max(MAX_REDUCES),
    output: destination.nullable(),
    isOutputNew: z.boolean(),
    jvms: object({ map: jvmSettings, reduce: jvmSettings }),
    reusesJvms: z.boolean(),
    classPath: z.array(shippedName),
    isUserClassPathFirst: z.boolean(),
    distributedCache: object({ files: z.array(shippedName), archives: z.array(shippedName) }),
    credentials: object({ token: z.base64(), properties: z.record(z.string(), z.string()).optional() }),
  }).refine(({ files }) => REQUIRED_JAVA_FILES.every((required) => files.some((file) => file.name === required)), {
    path: ["files"],
    error: `must have ${REQUIRED_JAVA_FILES.join(", ")}`,
  }),
  object({
    kind: literal("command"),
    ...commonFields,
    command,
    indexes: z.array(indexRange).min(1).nullable().default(null),
    sandbox: z.boolean().default(true),
    retries: nonNegativeInt32.default(0),
    graceMs: count.max(MAX_GRACE_MS).nullable().default(null),
    items: z.array(z.string()).nullable().default(null),
    maxRunning: positiveInt.nullable().default(null),
    timeLimitMs: positiveInt.nullable().default(null),
    output: destination.nullable().default(null),
  }).refine(
    ({ items, indexes }) => !items || indexes?.every(({ first, last }) => first >= 1 && last <= items.length),
    { path: ["indexes"], error: "must name items, counting from 1" },
  ),
  object({
    kind: literal("mapreduce"),
    hadoopHome: internal(object({ tracker: z.string().nullable(), properties: environment }).optional()),
    ...commonFields,
    input: object({
      patterns: z.array(location).min(1),
      recursive: z.boolean(),
      listingRules: internal(literal("howdah").optional()),
      splitting: oneOf("kind", [
        object({
          kind: literal("bytes"),
          wantedMaps: positiveInt.nullable(),
          minBytes: byteBound,
          maxBytes: byteBound.min(1).nullable(),
        }),
        object({ kind: literal("lines"), linesPerMap: positiveInt }),
        object({ kind: literal("combined"), maxBytes: byteBound.min(1).nullable() }),
      ]),
      delimiter: z.string().min(1).nullable(),
      key: keyRule,
      skipLinesFromBytes: nonNegativeInt32.min(1).nullable(),
      format: inputFormat.optional(),
    }),
    mapper: oneOf("kind", [identity, program, ...libraryMappers]),
    combiner: oneOf("kind", [aggregate, program, ...libraryReducers]).nullable(),
    reducer: oneOf("kind", [identity, aggregate, program, ...libraryReducers]),
    reduces: count.max(MAX_REDUCES),
    shuffleTypes: writableTypes.optional(),
    runCodec: z.enum(["deflate", "lz4"]).optional(),
    partitioning: oneOf("kind", [
      object({ kind: literal("bytes") }),
      object({ kind: literal("javaString") }),
      object({ kind: literal("integer") }),
      object({ kind: literal("float") }),
      object({ kind: literal("slice"), firstByte: z.int32(), lastByte: z.int32() }),
      object({ kind: literal("ranges"), ...keyRanges }),
    ]),
    ordering: object(keyRanges).nullable(),
    ...mapReduceSettings,
    output: destination
      .extend({
        layout,
        format: outputFormat.optional(),
        compression: z.enum(CODEC_NAMES).nullable(),
        compressionLevel: z.int32().max(22).optional(),
        lazy: z.boolean(),
      })
      .refine(
        ({ compression, compressionLevel: level = 0 }) => compression === "zstd" || (level >= 0 && level <= 9),
        { path: ["compressionLevel"], error: "must be from 0 to 9, except for zstd" },
      ),
    reporterPrefix: z.string().min(1),
  }),
  object({
    kind: literal("typescript"),
    ...commonFields,
    ...mapReduceSettings,
    script: object({ source: path, step: name.nullable(), parameters: z.record(z.string(), z.string()) }),
    inputs: z.record(z.string(), z.array(location).min(1)),
    limit: positiveInt.nullable(),
    splitBytes: positiveInt.nullable(),
    reduces: count.max(MAX_REDUCES).nullable(),
    maxBadRecords: count,
    output: destination.nullable(),
    isIntermediate: z.boolean(),
  }).refine(({ files }) => files.some((each) => each.name === JOB_BUNDLE_NAME), {
    path: ["files"],
    error: `must have the job's bundle, as ${JOB_BUNDLE_NAME}`,
  }),
]);

const step = object({
  name,
  needs: z.array(name).max(MAX_DEPENDENCIES),
  spec: stepSpec.optional(),
  job: jobId.optional(),
  output: internal(ownedOutput.nullable().optional()),
}).refine(({ spec, job }) => (spec === undefined) !== (job === undefined), "must have either a spec or a job");

function isTopologicallySorted(steps: { name: string; needs: string[] }[]): boolean {
  const earlier = new Set<string>();
  for (const each of steps) {
    if (earlier.has(each.name) || !each.needs.every((need) => earlier.has(need))) return false;
    earlier.add(each.name);
  }
  return true;
}

const intermediateId = z.string().regex(/^\d{8}T\d{6}Z-[\da-f]{12}$/);

const anyKindOfSpec = oneOf("kind", [
  ...stepSpec.options,
  object({
    kind: literal("pipeline"),
    ...commonFields,
    steps: z
      .array(step)
      .max(MAX_DEPENDENCIES)
      .refine(isTopologicallySorted, "must have different names, and each must come after those that it needs")
      .refine(
        (steps) => new Set(steps.flatMap(({ spec }) => spec?.after ?? [])).size <= MAX_DEPENDENCIES,
        `may wait for at most ${MAX_DEPENDENCIES} other jobs between them`,
      ),
    intermediate: location.nullable(),
    intermediateId: internal(intermediateId.optional()),
    result: location.nullable(),
  }),
]);

/**
 * A schema that left out a whole kind of job would still be assignable to `ZodType<JobSpec>`, so this checks for
 * that.
 */
type IfEveryKindHasSchema<Schema> = JobKind extends z.infer<typeof anyKindOfSpec>["kind"] ? Schema : never;

export const jobSpec: z.ZodType<JobSpec> = anyKindOfSpec satisfies IfEveryKindHasSchema<z.ZodType<JobSpec>>;
