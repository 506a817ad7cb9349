// Loads a streaming job's properties, and applies the default file system to its paths.

import { resolveLocation, splitLocationList } from "../../client/locations.ts";
import type { HadoopProperties } from "../conf/properties.ts";
import { readSiteProperties } from "../conf/site-files.ts";
import { missingValueError } from "../../terminal/option-values.ts";
import type { StreamingArguments } from "./arguments.ts";
import { hasDefaultFileSystem, qualifyWithDefaultFs } from "../conf/default-file-system.ts";
import type { TranslationContext } from "./translation-context.ts";

const DEFAULT_PROPERTIES = {
  "mapreduce.job.reduces": "1",
  "mapreduce.job.name": "streaming",
  "mapreduce.job.queuename": "default",
  "mapreduce.task.timeout": "600000",
};

/**
 * Checks the properties that a job sets. The catalogue of properties is loaded only if the job sets any, which
 * saves time for a small job.
 */
export async function checkNonDefaultProperties({ properties, warn }: TranslationContext): Promise<void> {
  if (properties.names().every((name) => Object.hasOwn(DEFAULT_PROPERTIES, name))) return;
  (await import("../compatibility/property-checks.ts")).checkProperties(properties, warn);
}

/** Reads the site files, then -conf, then the options. Each source overrides the earlier ones. */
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
  if (reduces?.trim() === "") throw missingValueError("-numReduceTasks");
  const tokenFile = args.first("tokenCacheFile");
  const setByOptions = {
    "mapreduce.job.reduces": reduces,
    "mapreduce.job.queuename": args.first("queue"),
    "mapreduce.job.priority": args.first("priority"),
    "mapreduce.job.credentials.binary": tokenFile === undefined ? undefined : resolveLocation(tokenFile, directory),
  };
  for (const [name, value] of Object.entries(setByOptions)) if (value !== undefined) properties.set(name, value);

  for (const [name, value] of Object.entries(DEFAULT_PROPERTIES)) properties.setDefault(name, value);
  return properties;
}

/**
 * Turns the paths that have no scheme into `hdfs:///…`, if there is a default file system. As in Hadoop, the paths of
 * -files, -archives and -libjars stay local. Under `howdah streaming` all paths stay local, unless the command line
 * itself makes S3 or HDFS the default.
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
