// From a Hadoop Streaming command line to a job spec. Hadoop's property names go no further than this folder.

import { resolve } from "node:path";
import { unescapeGlob } from "../../client/locations.ts";
import { resolveShipments, type Shipment } from "../../client/shipped-files.ts";
import { withStores } from "../../client/stores.ts";
import type { Properties } from "../conf/properties.ts";
import { badOption, hasCode } from "../../model/errors.ts";
import { MAX_REDUCES } from "../../model/limits.ts";
import { urlOf } from "../../model/locations.ts";
import type { MapReduceSpec, RetryPolicy } from "../../model/spec.ts";
import { StreamingArguments } from "./arguments.ts";
import { translateDataFlow } from "./data-flow.ts";
import { MAX_EXPORTED_CHARACTERS, translateEnvironment } from "./environment.ts";
import { checkGivenProperties, loadProperties, placePaths } from "./job-properties.ts";
import { translateTactics, translateTerms } from "./terms.ts";
import type { Translation } from "./translation.ts";

/** Describes a Hadoop Streaming job, from the words that follow `howdah streaming`. Relative paths start at `directory`. */
export async function streamingJob(
  words: string[],
  { directory = ".", onWarning = () => {} }: { directory?: string; onWarning?: (text: string) => void } = {},
): Promise<MapReduceSpec> {
  const args = new StreamingArguments(words, onWarning);
  const misplaced = (["key", "retry-failed", "dry-run"] as const).find((name) => args.has(name));
  if (misplaced)
    throw badOption(
      `--${misplaced} is no part of a job.`,
      "Give a key to `jobs.submit`, and use `jobs.check` for a dry run.",
    );
  return streamingSpec(args, resolve(directory), onWarning);
}

export async function streamingSpec(
  args: StreamingArguments,
  directory: string,
  warn: (text: string) => void,
): Promise<MapReduceSpec> {
  return translateJob({ args, properties: await loadProperties(args, directory, warn), directory, warn }, false);
}

export async function translateJob(given: Translation, isHadoopCommand: boolean): Promise<MapReduceSpec> {
  const { args, properties, directory, warn } = given;
  checkOptions(given);
  await checkGivenProperties(given);
  placePaths(given, isHadoopCommand);

  const jarLists: Shipment[] = [];
  const classPath: string[] = [];
  for (const list of args.all("libjars")) {
    const shipment = { list, unpacks: false, readsInPlace: false };
    try {
      classPath.push(...(await resolveShipments([shipment], directory, warn)).map(({ name }) => `./${name}`));
      jarLists.push(shipment);
    } catch (error) {
      // Most jobs name jars only for Hadoop's own sake, and `howdah streaming` has always run without them.
      if (isHadoopCommand || !hasCode(error, "FILE_MISSING", "UNSUPPORTED")) throw error;
      warn(`-libjars ${list} is left out. ${error.message}`);
    }
  }
  const translation = { ...given, classPath };
  const files = await resolveShipments([...shipmentsIn(translation), ...jarLists], directory, warn);
  const reduces = properties.integer("mapreduce.job.reduces", 0, MAX_REDUCES) ?? 1;
  const flow = translateDataFlow(translation, files, reduces);
  const { input, output } = flow;
  const inputList = input.patterns.map((pattern) => urlOf(unescapeGlob(pattern))).join(",");
  properties.set("mapreduce.input.fileinputformat.inputdir", inputList.slice(0, MAX_EXPORTED_CHARACTERS));
  properties.set("mapreduce.output.fileoutputformat.outputdir", urlOf(output.path));

  const spec: MapReduceSpec = {
    kind: "mapreduce",
    name: properties.text("mapreduce.job.name")!,
    ...translateTerms(translation),
    submitDirectory: directory,
    files,
    landmarks: [],
    ...flow,
    retries: { map: retryPolicy(properties, "map"), reduce: retryPolicy(properties, "reduce") },
    tactics: translateTactics(translation),
    silenceTimeoutMs: properties.integer("mapreduce.task.timeout", 0, Infinity) || null,
    reporterPrefix: properties.text("stream.stderr.reporter.prefix") ?? "reporter:",
    maxUserCounters: properties.integer("mapreduce.job.counters.max", 0) ?? 120,
    showStderr: args.has("verbose"),
    ...translateEnvironment(translation),
  };
  return withStores(spec, { properties });
}

/** As in Hadoop, -files and -archives upload a `file:` URL, and -cacheFile and the properties only name it. */
function shipmentsIn({ args, properties }: Translation): Shipment[] {
  return (["files", "archives"] as const).flatMap((kind) => {
    const unpacks = kind === "archives";
    const uploaded = unpacks ? args.all("archives") : args.all("file", "files");
    const named = [
      args.all(unpacks ? "cacheArchive" : "cacheFile"),
      properties.text(`mapreduce.job.cache.${kind}`) ?? [],
    ].flat();
    return [
      ...uploaded.map((list) => ({ list, unpacks, readsInPlace: false })),
      ...named.map((list) => ({ list, unpacks, readsInPlace: true })),
    ];
  });
}

function checkOptions({ args, warn }: Translation): void {
  for (const required of ["input", "output"] as const) {
    if (args.has(required)) continue;
    throw badOption(
      `The option -${required} is missing.`,
      "The least a job needs is -input PATH -output DIR -mapper COMMAND.",
    );
  }
  for (const option of ["mapdebug", "reducedebug"] as const) {
    if (args.has(option)) warn(`-${option} has no effect on Howdah.`);
  }
}

function retryPolicy(properties: Properties, side: "map" | "reduce"): RetryPolicy {
  return {
    maxAttempts: properties.integer(`mapreduce.${side}.maxattempts`, 1) ?? 4,
    toleratedFailurePercent: properties.integer(`mapreduce.${side}.failures.maxpercent`, 0, 100) ?? 0,
  };
}
