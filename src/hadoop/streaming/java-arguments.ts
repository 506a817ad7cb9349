// Rewrites a streaming command line for Hadoop's own streaming jar, whose parser is stricter than Howdah's.

import { parseSizeOption } from "../../client/specs/common-options.ts";
import { unsupportedError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { HADOOP_STREAMING_OPTIONS, type StreamingArguments } from "./arguments.ts";
import { parseHadoopPriority } from "./submit-options.ts";

/** Howdah's own options that have an equivalent among Hadoop's properties. */
const TRANSLATED_OPTIONS = new Set(["queue", "priority", "cpus", "gpus", "memory"]);
/** Hadoop reads only the first occurrence of each of these. */
const LIST_OPTIONS = ["files", "archives", "libjars"] as const;
/** The options that must come before the others. `-jt` is left out of the result, as it has no effect on Howdah. */
const GENERIC_OPTION_NAMES = new Set(["conf", "fs", "tokenCacheFile", "D", "jobconf", "jt", ...LIST_OPTIONS]);

/** `extraJars` are added to -libjars. */
export function toJavaStreamingWords(args: StreamingArguments, extraJars: string[]): string[] {
  const refused = args.occurrences.find(
    ({ name }) => !HADOOP_STREAMING_OPTIONS.includes(name) && !TRANSLATED_OPTIONS.has(name),
  );
  if (refused)
    throw unsupportedError(
      `${refused.flag} for a streaming job that runs in Java`,
      "Leave it out. Such a job takes Hadoop's options, and --queue, --priority, --cpus, --gpus and --memory.",
    );
  const listWords = LIST_OPTIONS.flatMap((name) => {
    const lists = [...args.all(name), ...(name === "libjars" ? extraJars : [])];
    return lists.length > 0 ? [`-${name}`, lists.join(",")] : [];
  });
  const ownWords = args.occurrences
    .filter(({ name }) => HADOOP_STREAMING_OPTIONS.includes(name) && !GENERIC_OPTION_NAMES.has(name))
    .flatMap(({ name, values }) => (values.length > 0 ? repeatOption(name, values) : [`-${name}`]));
  return [
    ...(["conf", "fs", "tokenCacheFile"] as const).flatMap((name) => repeatOption(name, args.all(name))),
    ...repeatOption("D", [...args.all("D", "jobconf"), ...translateOwnOptions(args)]),
    ...listWords,
    ...ownWords,
  ];
}

const repeatOption = (name: string, values: string[]) => values.flatMap((value) => [`-${name}`, value]);

/** Returns assignments of the form NAME=VALUE. */
function translateOwnOptions(args: StreamingArguments): string[] {
  const priority = args.first("priority");
  const memory = args.first("memory");
  const forBothSides = (suffix: string, value: string | number | undefined) => ({
    [`mapreduce.map.${suffix}`]: value,
    [`mapreduce.reduce.${suffix}`]: value,
  });
  const properties = {
    "mapreduce.job.queuename": args.first("queue"),
    "mapreduce.job.priority": priority && parseHadoopPriority(priority),
    ...forBothSides("resource.vcores", args.first("cpus")),
    ...forBothSides("resource.yarn.io/gpu", args.first("gpus")),
    ...forBothSides("memory.mb", memory && Math.ceil(parseSizeOption(memory, "--memory") / MiB)),
  };
  return Object.entries(properties).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
}
