// The environment variables of a streaming job's programs.

import type { HadoopProperties } from "../conf/properties.ts";
import { badOptionError } from "../../model/errors.ts";
import type { MapReduceSpec, TaskVariableSource } from "../../model/spec.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { propertyAliasesOf } from "../conf/deprecated-properties.ts";
import type { TranslationContext } from "./translation-context.ts";

/** The properties whose values differ between tasks, and so are filled in by the runner. */
const TASK_PROPERTIES: Record<string, TaskVariableSource> = {
  "mapreduce.job.id": "jobId",
  "mapreduce.job.user.name": "user",
  "mapreduce.job.maps": "maps",
  "mapreduce.task.id": "taskId",
  "mapreduce.task.attempt.id": "attemptId",
  "mapreduce.task.partition": "index",
  "mapreduce.task.ismap": "isMap",
  "mapreduce.task.output.dir": "outputDirectory",
  "mapreduce.map.input.file": "inputUrl",
  "mapreduce.map.input.start": "inputStart",
  "mapreduce.map.input.length": "inputLength",
};

const environmentNamesOf = (property: string) =>
  propertyAliasesOf(property).map((name) => name.replace(/[^A-Za-z\d]/g, "_"));

/** Matches the properties from which Hadoop's own clients read secrets. */
const STORE_SECRET_PATTERN = /^(fs|dfs|hadoop|ssl)\..*(key|secret|token|password|passwd|credential|\.sas\.)/i;
/** Site files hold other services' secrets too. A secret that the job itself sets is meant for its programs. */
const SITE_SECRET_PATTERN = /secret|passw(or)?d|credential|(access|account|api|private)\W?key|token$|[.-]auth$/i;
/** A longer value from a site file is not exported. The limit is well below Linux's 128 KiB for one variable. */
export const MAX_EXPORTED_CHARACTERS = 20_000;

export function isExportedToTasks(properties: HadoopProperties, name: string, value: string): boolean {
  if (STORE_SECRET_PATTERN.test(name)) return false;
  return (
    !properties.isFromSite(name) || !(SITE_SECRET_PATTERN.test(name) || value.length > MAX_EXPORTED_CHARACTERS)
  );
}

export function translateEnvironment(
  context: TranslationContext,
): Pick<MapReduceSpec, "environment" | "taskVariables"> {
  const { properties } = context;
  const limit = properties.getInteger("stream.jobconf.truncate.limit", -1) ?? -1;
  const exported = properties
    .entries()
    .filter(([name, value]) => !Object.hasOwn(TASK_PROPERTIES, name) && isExportedToTasks(properties, name, value))
    .flatMap(([name, value]) =>
      environmentNamesOf(name).map((variable) => [variable, limit < 0 ? value : value.slice(0, limit)]),
    );
  const taskVariableEntries = Object.entries(TASK_PROPERTIES).flatMap(([name, field]) =>
    environmentNamesOf(name).map((variable) => [variable, field]),
  );
  return {
    environment: { ...Object.fromEntries(exported), ...parseCmdenvOptions(context) },
    taskVariables: Object.fromEntries(taskVariableEntries),
  };
}

/** Reads `mapreduce.{map,reduce}.env`: a list such as `A=1,PATH=$PATH:/opt/bin`, or one property for each variable. */
export function translateStageEnvironment(
  context: TranslationContext,
  side: "map" | "reduce",
): Record<string, string> {
  const { properties } = context;
  const property = `mapreduce.${side}.env`;
  const list = properties.getString(property) ?? properties.getString("mapred.child.env") ?? "";
  // Each item is NAME=VALUE. A comma inside quotes is part of the value.
  const listed = [...list.matchAll(/(?:^|,)\s*(\w+)=((?:"[^"]*"|'[^']*'|[^,])*)/g)].map(
    ([, name, value]) => [name!, value!] as const,
  );
  const single = properties.entries().filter(([name]) => name.startsWith(`${property}.`));
  const variables = [
    ...listed,
    ...single.map(([name, value]) => [name.slice(property.length + 1), value] as const),
  ];
  // A task's PWD is its own folder, which is not known yet.
  const expand = (value: string) =>
    value.replace(/\$(\w+)/g, (_, name: string) => (name === "PWD" ? "." : (process.env[name] ?? "")));
  const environment: Record<string, string> = {
    ...Object.fromEntries(variables.map(([name, value]) => [name, expand(value)])),
    ...parseCmdenvOptions(context),
  };
  const { classPath = [] } = context;
  if (classPath.length > 0) environment.CLASSPATH = [...classPath, environment.CLASSPATH || "."].join(":");
  return environment;
}

function parseCmdenvOptions({ args }: TranslationContext): Record<string, string> {
  return Object.fromEntries(
    args.all("cmdenv").map((assignment) => {
      const equals = assignment.indexOf("=");
      if (equals < 1)
        throw badOptionError(`-cmdenv ${quoteExcerpt(assignment)} sets nothing.`, "Write -cmdenv NAME=value.");
      return [assignment.slice(0, equals), assignment.slice(equals + 1)];
    }),
  );
}
