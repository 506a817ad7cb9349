// Translates a job that Hadoop's Java client has staged to a job spec.

import { attachStoreCredentials, openUserStores } from "../../../client/store-credentials.ts";
import { MAX_MAPS, MAX_MERGE_FACTOR, MAX_REDUCES, MAX_SORT_BUFFER_BYTES, MiB } from "../../../model/limits.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { HadoopProperties } from "../../conf/properties.ts";
import { parseStreamingArguments } from "../../streaming/arguments.ts";
import {
  translateRetryPolicy,
  translateSchedulingOptions,
  translateSubmitOptions,
} from "../../streaming/submit-options.ts";
import type { TranslationContext } from "../../streaming/translation-context.ts";
import { listInputPaths, toKnownLocations } from "./hadoop-paths.ts";
import { collectJobFiles, type StagedJob } from "./job-files.ts";
import { translateJvmSettings } from "./jvm-settings.ts";

/** Hadoop's limit leaves out its own counters, which the tracker cannot tell from the job's. */
const MAX_BUILT_IN_COUNTERS = 100;

/** What JobSubmission.java sends. */
export interface JavaSubmission extends StagedJob {
  id: string;
  /** All of the job's properties, Hadoop's defaults included, with their references expanded. */
  properties: Record<string, string>;
  /** Hadoop's `Credentials`, serialized. */
  credentials: Buffer;
}

export async function translateJavaJob(
  home: string,
  submission: JavaSubmission,
  warn: (text: string) => void,
): Promise<JavaSpec> {
  const properties = new HadoopProperties(warn);
  for (const [name, value] of Object.entries(submission.properties)) properties.set(name, value, { isSite: true });
  const context = { args: parseStreamingArguments([], warn), properties, directory: process.cwd(), warn };
  const submitOptions = translateSubmitOptions(context);
  const { resources } = submitOptions;
  const map = translateJvmSettings(context, "map", resources.map.memory ?? 0);
  const reduce = translateJvmSettings(context, "reduce", resources.reduce.memory ?? 0);
  const spec: JavaSpec = {
    kind: "java",
    name: properties.getString("mapreduce.job.name") ?? "N/A",
    ...submitOptions,
    // Hadoop's client always names the account that it runs under, which need not be the token's user.
    user: null,
    resources: {
      map: { ...resources.map, memory: map.memoryBytes },
      reduce: { ...resources.reduce, memory: reduce.memoryBytes },
    },
    submitDirectory: context.directory,
    ...(await collectJobFiles(home, submission, context)),
    landmarks: [],
    inputs: toKnownLocations(listInputPaths(context), context),
    ...(await translateOutput(context)),
    ...translateTaskSettings(context),
    jvms: { map: map.jvm, reduce: reduce.jvm },
    environment: {},
    taskVariables: {},
    showStderr: false,
    credentials: { token: submission.credentials.toString("base64") },
  };
  return attachStoreCredentials(spec, { properties });
}

async function translateOutput(context: TranslationContext): Promise<Pick<JavaSpec, "output" | "isOutputNew">> {
  const { properties } = context;
  const folder = properties.getString("mapreduce.output.fileoutputformat.outputdir");
  const [path] = toKnownLocations(folder === undefined ? [] : [folder], context);
  if (path === undefined) return { output: null, isOutputNew: false };
  const successMarker = properties.getBoolean("mapreduce.fileoutputcommitter.marksuccessfuljobs", true);
  const stores = await openUserStores([path], properties);
  try {
    const isOutputNew = (await stores.at(path).stat(path)) === null;
    return { output: { path, overwrite: false, successMarker }, isOutputNew };
  } finally {
    stores.close();
  }
}

function translateTaskSettings(context: TranslationContext) {
  const { properties } = context;
  const sortBufferMb = properties.getInteger("mapreduce.task.io.sort.mb", 1) ?? 100;
  const mergeFactor = properties.getInteger("mapreduce.task.io.sort.factor", 2) ?? 10;
  return {
    maps: properties.getInteger("mapreduce.job.maps", 0, MAX_MAPS) ?? 0,
    reduces: properties.getInteger("mapreduce.job.reduces", 0, MAX_REDUCES) ?? 1,
    sortBufferBytes: Math.min(sortBufferMb * MiB, MAX_SORT_BUFFER_BYTES),
    mergeFactor: Math.min(mergeFactor, MAX_MERGE_FACTOR),
    retries: { map: translateRetryPolicy(properties, "map"), reduce: translateRetryPolicy(properties, "reduce") },
    tactics: translateSchedulingOptions(context),
    silenceTimeoutMs: properties.getInteger("mapreduce.task.timeout", 0, Infinity) || null,
    maxUserCounters: (properties.getInteger("mapreduce.job.counters.max", 0) ?? 120) + MAX_BUILT_IN_COUNTERS,
    reusesJvms: properties.getBoolean("howdah.jvm.reuse", true),
    isUserClassPathFirst:
      properties.getBoolean("mapreduce.job.user.classpath.first", false) ||
      properties.getBoolean("mapreduce.job.classloader", false),
  };
}
