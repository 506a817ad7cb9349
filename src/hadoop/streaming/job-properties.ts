// Where a streaming job's properties come from, and what they make of its paths.

import { resolveLocation, splitLocationList } from "../../client/locations.ts";
import type { HadoopProperties } from "../conf/properties.ts";
import { readSiteProperties } from "../conf/site-files.ts";
import { badOptionError } from "../../model/errors.ts";
import type { StreamingArguments } from "./arguments.ts";
import { hasDefaultFileSystem, qualifyWithDefaultFs } from "../conf/default-file-system.ts";
import type { TranslationContext } from "./translation-context.ts";

const DEFAULT_PROPERTIES = {
  "mapreduce.job.reduces": "1",
  "mapreduce.job.name": "streaming",
  "mapreduce.job.queuename": "default",
  "mapreduce.task.timeout": "600000",
};

/** A job that sets nothing of its own need not wait for the catalogue. */
export async function checkNonDefaultProperties({ properties, warn }: TranslationContext): Promise<void> {
  if (properties.names().every((name) => Object.hasOwn(DEFAULT_PROPERTIES, name))) return;
  (await import("../compatibility/property-checks.ts")).checkProperties(properties, warn);
}

/** Each source wins over those before it. */
export async function loadJobProperties(
  args: StreamingArguments,
  directory: string,
  warn: (text: string) => void,
): Promise<HadoopProperties> {
  const files = args.all("conf", "additionalconfspec").map((location) => resolveLocation(location, directory));
  const properties = await readSiteProperties(files, warn);
  const fileSystem = args.first("fs") ?? args.first("dfs");
  if (fileSystem !== undefined) properties.set("fs.defaultFS", fileSystem);
  for (const option of ["D", "jobconf"] as const) {
    for (const assignment of args.all(option)) properties.setFromAssignment(assignment, `-${option}`);
  }
  const reduces = args.first("reducer") === "NONE" ? "0" : args.first("numReduceTasks");
  if (reduces?.trim() === "")
    throw badOptionError("The option -numReduceTasks has no value.", "Check for a variable that is not set.");
  if (reduces !== undefined) properties.set("mapreduce.job.reduces", reduces);
  if (args.has("queue")) properties.set("mapreduce.job.queuename", args.first("queue")!);
  if (args.has("priority")) properties.set("mapreduce.job.priority", args.first("priority")!);
  if (args.has("tokenCacheFile"))
    properties.set("mapreduce.job.credentials.binary", resolveLocation(args.first("tokenCacheFile")!, directory));

  for (const [name, value] of Object.entries(DEFAULT_PROPERTIES)) properties.setDefault(name, value);
  return properties;
}

/**
 * Turns the paths that have no scheme into `hdfs:///…`, if there is a default file system. As in Hadoop, those of
 * -files, -archives and -libjars stay local. Under `howdah` so do the rest, unless the command names S3 or HDFS.
 */
export function qualifyJobPaths({ args, properties }: TranslationContext, isHadoopCommand: boolean): void {
  const isDefaultFsExplicit =
    !properties.isFromSite("fs.defaultFS") && !/^\s*file:/i.test(properties.getString("fs.defaultFS") ?? "");
  if (!hasDefaultFileSystem(properties) || !(isHadoopCommand || isDefaultFsExplicit)) return;
  const qualifyList = (list: string) => splitLocationList(list).map(qualifyWithDefaultFs).join(",");
  args.rewrite("output", qualifyWithDefaultFs);
  for (const name of ["input", "cacheFile", "cacheArchive"] as const) args.rewrite(name, qualifyList);
  for (const name of ["mapreduce.job.cache.files", "mapreduce.job.cache.archives"]) {
    const list = properties.getString(name);
    if (list) properties.set(name, qualifyList(list));
  }
}
