// Translates a Hadoop Streaming command line to a job spec. Nothing that runs the spec knows Hadoop's property names.

import { resolve } from "node:path";
import { unescapeGlob } from "../../storage/listing/globs.ts";
import { resolveShippedFiles, type ShippedFileList } from "../../client/shipped-files.ts";
import { attachStoreCredentials } from "../../client/store-credentials.ts";

import { badOptionError, hasErrorCode } from "../../model/errors.ts";
import { MAX_REDUCES } from "../../model/limits.ts";
import { locationToUrl } from "../../model/files/locations.ts";
import type { MapReduceSpec } from "../../model/spec.ts";
import { assertDefined } from "../../util/assert.ts";
import { parseStreamingArguments, type StreamingArguments } from "./arguments.ts";
import { translateDataFlow } from "./data-flow.ts";
import { MAX_EXPORTED_CHARACTERS, translateEnvironment } from "./environment.ts";
import { checkNonDefaultProperties, loadJobProperties, qualifyJobPaths } from "./job-properties.ts";
import { translateRetryPolicy, translateSchedulingOptions, translateSubmitOptions } from "./submit-options.ts";
import type { TranslationContext } from "./translation-context.ts";

/**
 * Describes a Hadoop Streaming job, from the words that follow `howdah streaming`. Relative paths start at
 * `directory`.
 */
export async function streamingJob(
  words: string[],
  { directory = ".", onWarning = () => {} }: { directory?: string; onWarning?: (text: string) => void } = {},
): Promise<MapReduceSpec> {
  const args = parseStreamingArguments(words, onWarning);
  const misplaced = (["key", "retry-failed", "dry-run"] as const).find((name) => args.has(name));
  if (misplaced)
    throw badOptionError(
      `--${misplaced} is no part of a job.`,
      "Give a key to `jobs.submit`, and use `jobs.check` for a dry run.",
    );
  return buildStreamingSpec(args, resolve(directory), onWarning);
}

export async function buildStreamingSpec(
  args: StreamingArguments,
  directory: string,
  warn: (text: string) => void,
): Promise<MapReduceSpec> {
  return translateStreamingJob(
    { args, properties: await loadJobProperties(args, directory, warn), directory, warn },
    false,
  );
}

/** `isHadoopCommand` is true for `mapred streaming`, and false for `howdah streaming` and the library. */
export async function translateStreamingJob(
  baseContext: TranslationContext,
  isHadoopCommand: boolean,
): Promise<MapReduceSpec> {
  const { args, properties, directory, warn } = baseContext;
  checkOptions(baseContext);
  await checkNonDefaultProperties(baseContext);
  qualifyJobPaths(baseContext, isHadoopCommand);

  const { jarLists, classPath } = await resolveLibraryJars(baseContext, isHadoopCommand);
  const context = { ...baseContext, classPath };
  const files = await resolveShippedFiles([...collectShippedFileLists(context), ...jarLists], directory, warn);
  const reduces = properties.getInteger("mapreduce.job.reduces", 0, MAX_REDUCES) ?? 1;
  const flow = translateDataFlow(context, files, reduces);
  const { input, output } = flow;
  const inputList = input.patterns.map((pattern) => locationToUrl(unescapeGlob(pattern))).join(",");
  properties.set("mapreduce.input.fileinputformat.inputdir", inputList.slice(0, MAX_EXPORTED_CHARACTERS));
  properties.set("mapreduce.output.fileoutputformat.outputdir", locationToUrl(output.path));

  const spec: MapReduceSpec = {
    kind: "mapreduce",
    name: assertDefined(properties.getString("mapreduce.job.name"), "the job's name has a default"),
    ...translateSubmitOptions(context),
    submitDirectory: directory,
    files,
    landmarks: [],
    ...flow,
    retries: { map: translateRetryPolicy(properties, "map"), reduce: translateRetryPolicy(properties, "reduce") },
    tactics: translateSchedulingOptions(context),
    silenceTimeoutMs: properties.getInteger("mapreduce.task.timeout", 0, Infinity) || null,
    reporterPrefix: properties.getString("stream.stderr.reporter.prefix") ?? "reporter:",
    maxUserCounters: properties.getInteger("mapreduce.job.counters.max", 0) ?? 120,
    showStderr: args.has("verbose"),
    ...translateEnvironment(context),
  };
  return attachStoreCredentials(spec, { properties });
}

/** Returns the lists of -libjars that are to be shipped, and the class path that they make. */
async function resolveLibraryJars({ args, directory, warn }: TranslationContext, isHadoopCommand: boolean) {
  const jarLists: ShippedFileList[] = [];
  const classPath: string[] = [];
  for (const list of args.all("libjars")) {
    const jarList = { list, unpacks: false, readsInPlace: false };
    try {
      const jars = await resolveShippedFiles([jarList], directory, warn);
      classPath.push(...jars.map(({ name }) => `./${name}`));
      jarLists.push(jarList);
    } catch (error) {
      // Most jobs name jars that only Hadoop itself needs, so `howdah streaming` runs without a missing jar.
      if (isHadoopCommand || !hasErrorCode(error, "FILE_MISSING", "UNSUPPORTED")) throw error;
      warn(`-libjars ${list} is left out. ${error.message}`);
    }
  }
  return { jarLists, classPath };
}

/** As in Hadoop, -files and -archives upload a `file:` URL, whereas workers read that of -cacheFile in place. */
function collectShippedFileLists({ args, properties }: TranslationContext): ShippedFileList[] {
  return (["files", "archives"] as const).flatMap((kind) => {
    const unpacks = kind === "archives";
    const uploaded = unpacks ? args.all("archives") : args.all("file", "files");
    const named = [
      args.all(unpacks ? "cacheArchive" : "cacheFile"),
      properties.getString(`mapreduce.job.cache.${kind}`) ?? [],
    ].flat();
    return [
      ...uploaded.map((list) => ({ list, unpacks, readsInPlace: false })),
      ...named.map((list) => ({ list, unpacks, readsInPlace: true })),
    ];
  });
}

function checkOptions({ args, warn }: TranslationContext): void {
  for (const required of ["input", "output"] as const) {
    if (args.has(required)) continue;
    throw badOptionError(
      `The option -${required} is missing.`,
      "The least a job needs is -input PATH -output DIR -mapper COMMAND.",
    );
  }
  for (const option of ["mapdebug", "reducedebug"] as const) {
    if (args.has(option)) warn(`-${option} has no effect on Howdah.`);
  }
}
