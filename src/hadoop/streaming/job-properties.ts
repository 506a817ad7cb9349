// Where a streaming job's properties come from, and what they make of its paths.

import { absolutePath, listItems } from "../../client/locations.ts";
import type { Properties } from "../conf/properties.ts";
import { readProperties } from "../conf/site.ts";
import { badOption } from "../../model/errors.ts";
import type { StreamingArguments } from "./arguments.ts";
import { hasDefaultFileSystem, onDefaultFileSystem } from "../conf/default-file-system.ts";
import type { Translation } from "./translation.ts";

const DEFAULTS = {
  "mapreduce.job.reduces": "1",
  "mapreduce.job.name": "streaming",
  "mapreduce.job.queuename": "default",
  "mapreduce.task.timeout": "600000",
};

/** A job that sets nothing of its own need not wait for the catalogue. */
export async function checkGivenProperties({ properties, warn }: Translation): Promise<void> {
  if (properties.names().every((name) => Object.hasOwn(DEFAULTS, name))) return;
  (await import("./property-checks.ts")).checkProperties(properties, warn);
}

/** Each source wins over those before it. */
export async function loadProperties(
  args: StreamingArguments,
  directory: string,
  warn: (text: string) => void,
): Promise<Properties> {
  const files = args.all("conf", "additionalconfspec").map((location) => absolutePath(location, directory));
  const properties = await readProperties(files, warn);
  const fileSystem = args.first("fs") ?? args.first("dfs");
  if (fileSystem !== undefined) properties.set("fs.defaultFS", fileSystem);
  for (const option of ["D", "jobconf"] as const) {
    for (const assignment of args.all(option)) properties.assign(assignment, `-${option}`);
  }
  const reduces = args.first("reducer") === "NONE" ? "0" : args.first("numReduceTasks");
  if (reduces?.trim() === "")
    throw badOption("The option -numReduceTasks has no value.", "Check for a variable that is not set.");
  if (reduces !== undefined) properties.set("mapreduce.job.reduces", reduces);
  if (args.has("queue")) properties.set("mapreduce.job.queuename", args.first("queue")!);
  if (args.has("priority")) properties.set("mapreduce.job.priority", args.first("priority")!);
  if (args.has("tokenCacheFile"))
    properties.set("mapreduce.job.credentials.binary", absolutePath(args.first("tokenCacheFile")!, directory));

  for (const [name, value] of Object.entries(DEFAULTS)) properties.setDefault(name, value);
  return properties;
}

/**
 * Turns the paths that have no scheme into `hdfs:///…`, if there is a default file system. As in Hadoop, those of
 * -files, -archives and -libjars stay local. Under `howdah` so do the rest, unless the command names S3 or HDFS.
 */
export function placePaths({ args, properties }: Translation, isHadoopCommand: boolean): void {
  const isAskedFor =
    !properties.isFromSite("fs.defaultFS") && !/^\s*file:/i.test(properties.text("fs.defaultFS") ?? "");
  if (!hasDefaultFileSystem(properties) || !(isHadoopCommand || isAskedFor)) return;
  const placeList = (list: string) => listItems(list).map(onDefaultFileSystem).join(",");
  args.rewrite("output", onDefaultFileSystem);
  for (const name of ["input", "cacheFile", "cacheArchive"] as const) args.rewrite(name, placeList);
  for (const name of ["mapreduce.job.cache.files", "mapreduce.job.cache.archives"]) {
    const list = properties.text(name);
    if (list) properties.set(name, placeList(list));
  }
}
