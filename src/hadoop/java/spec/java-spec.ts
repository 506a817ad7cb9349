// Translates a job that Hadoop's Java client has staged to a job spec.

import { openUserStores } from "../../../client/store-credentials.ts";
import { joinLocation } from "../../../model/files/locations.ts";
import { MAX_MAPS, MAX_MERGE_FACTOR, MAX_REDUCES, MAX_SORT_BUFFER_BYTES, MiB } from "../../../model/limits.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { CLAIMS_FOLDER } from "../../../storage/output-layout.ts";
import type { Store } from "../../../storage/store.ts";
import type { HadoopProperties } from "../../conf/properties.ts";
import { readSiteProperties } from "../../conf/site-files.ts";
import { parseStreamingArguments } from "../../streaming/arguments.ts";
import {
  translateRetryPolicy,
  translateSchedulingOptions,
  translateSubmitOptions,
} from "../../streaming/submit-options.ts";
import type { TranslationContext } from "../../streaming/translation-context.ts";
import { separateSecrets } from "../secret-properties.ts";
import { listInputPaths, toKnownLocations } from "./hadoop-paths.ts";
import { collectJobFiles, type StagedJob } from "./job-files.ts";
import { attachJobStores, toHadoopProperties } from "./job-stores.ts";
import { translateJvmSettings } from "./jvm-settings.ts";
import { refuseUnfinishedInputs } from "./unfinished-inputs.ts";

/** Hadoop's limit leaves out its own counters, which the tracker cannot tell from the job's. */
const MAX_BUILT_IN_COUNTERS = 100;

/** A driver that starts from `new Configuration(false)` submits a job without Hadoop's defaults. */
const CLUSTER_DEFAULTS = { "mapreduce.job.queuename": "default", "mapreduce.task.timeout": "600000" };

/** What JobSubmission.java sends. */
export interface JavaSubmission extends StagedJob {
  id: string;
  /** All of the job's properties, Hadoop's defaults included, with their references expanded. */
  properties: Record<string, string>;
  /** The same properties, with their references as they were written. */
  rawProperties: Record<string, string>;
  /** The raw properties that do not come from Hadoop's defaults. */
  chosenProperties: Record<string, string>;
  /** Hadoop's `Credentials`, serialized. */
  credentials: Buffer;
}

/** `driverRoots` are the stores that the job's driver has used. */
export async function translateJavaJob(
  home: string,
  submission: JavaSubmission,
  warn: (text: string) => void,
  driverRoots: string[],
): Promise<JavaSpec> {
  const site = await readSiteProperties();
  const chosen = toHadoopProperties(submission.chosenProperties);
  const { plain, secret } = separateSecrets(submission.rawProperties, submission.chosenProperties, site);
  const properties = toHadoopProperties(submission.properties, warn);
  for (const [name, value] of Object.entries(CLUSTER_DEFAULTS)) properties.setDefault(name, value);
  const context = { args: parseStreamingArguments([], warn), properties, directory: process.cwd(), warn };
  warnOfRecordSkipping(context);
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
    ...collectJobFiles(home, submission, context, { jobProperties: plain, site }),
    landmarks: [],
    inputs: toKnownLocations(listInputPaths(context), context),
    ...(await translateOutput(context, chosen)),
    ...translateTaskSettings(context),
    jvms: { map: map.jvm, reduce: reduce.jvm },
    environment: {},
    taskVariables: {},
    showStderr: false,
    credentials: { token: submission.credentials.toString("base64"), properties: secret },
  };
  const specWithStores = await attachJobStores(spec, { chosen, site, driverRoots });
  const isRecursive = properties.getBoolean("mapreduce.input.fileinputformat.input.dir.recursive", false);
  await refuseUnfinishedInputs(specWithStores, isRecursive);
  return specWithStores;
}

async function translateOutput(
  context: TranslationContext,
  chosen: HadoopProperties,
): Promise<Pick<JavaSpec, "output" | "isOutputNew">> {
  const { properties } = context;
  const folder = properties.getString("mapreduce.output.fileoutputformat.outputdir");
  const [path] = toKnownLocations(folder === undefined ? [] : [folder], context);
  if (path === undefined) return { output: null, isOutputNew: false };
  const successMarker = properties.getBoolean("mapreduce.fileoutputcommitter.marksuccessfuljobs", true);
  const stores = await openUserStores([path], chosen);
  try {
    const store = stores.at(path);
    // Another job may have claimed the folder since Hadoop's client checked it. This job's own claim is then refused.
    const isOutputNew = (await store.stat(path)) === null || (await isClaimed(store, path));
    return { output: { path, overwrite: false, successMarker }, isOutputNew };
  } finally {
    stores.close();
  }
}

/** Hadoop's own committers make only numbered folders where Howdah keeps its claims. */
async function isClaimed(store: Store, output: string): Promise<boolean> {
  const claimsFolder = joinLocation(output, CLAIMS_FOLDER);
  if ((await store.stat(claimsFolder))?.kind !== "folder") return false;
  return (await store.list(claimsFolder)).some(({ name }) => !/^\d+$/.test(name));
}

/** Hadoop 1 could skip the records at which a task failed. YARN accepts these properties, and ignores them too. */
function warnOfRecordSkipping({ properties, warn }: TranslationContext): void {
  for (const name of ["mapreduce.map.skip.maxrecords", "mapreduce.reduce.skip.maxgroups"]) {
    if (Number(properties.getString(name)) > 0)
      warn(
        `${name} has no effect, as under YARN: a bad record fails its task. Catch the exception in the job's code.`,
      );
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
