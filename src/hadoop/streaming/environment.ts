// What a streaming program finds in its environment.

import type { Properties } from "../conf/properties.ts";
import { badOption } from "../../model/errors.ts";
import type { MapReduceSpec, TaskFact } from "../../model/spec.ts";
import { excerpt } from "../../util/text.ts";
import { spellingsOf } from "../conf/renamed-properties.ts";
import type { Translation } from "./translation.ts";

const TASK_PROPERTIES: Record<string, TaskFact> = {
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

const variablesFor = (property: string) => spellingsOf(property).map((name) => name.replace(/[^A-Za-z\d]/g, "_"));

/** Those that Hadoop's own clients read secrets from. */
const STORE_SECRET = /^(fs|dfs|hadoop|ssl)\..*(key|secret|token|password|passwd|credential|\.sas\.)/i;
/** A site's files hold other services' secrets too. One that a job sets itself is meant for its programs. */
const SITE_SECRET = /secret|passw(or)?d|credential|(access|account|api|private)\W?key|token$|[.-]auth$/i;
/** The system refuses to start a program with a variable of over 128 KiB. */
export const MAX_EXPORTED_CHARACTERS = 20_000;

export function isForTasks(properties: Properties, name: string, value: string): boolean {
  if (STORE_SECRET.test(name)) return false;
  return !properties.isFromSite(name) || !(SITE_SECRET.test(name) || value.length > MAX_EXPORTED_CHARACTERS);
}

export function translateEnvironment(
  translation: Translation,
): Pick<MapReduceSpec, "environment" | "taskVariables"> {
  const { properties } = translation;
  const limit = properties.integer("stream.jobconf.truncate.limit", -1) ?? -1;
  const exported = properties
    .entries()
    .filter(([name, value]) => !Object.hasOwn(TASK_PROPERTIES, name) && isForTasks(properties, name, value))
    .flatMap(([name, value]) =>
      variablesFor(name).map((variable) => [variable, limit < 0 ? value : value.slice(0, limit)]),
    );
  const facts = Object.entries(TASK_PROPERTIES).flatMap(([name, fact]) =>
    variablesFor(name).map((variable) => [variable, fact]),
  );
  return {
    environment: { ...Object.fromEntries(exported), ...commandEnvironment(translation) },
    taskVariables: Object.fromEntries(facts),
  };
}

/** `mapreduce.map.env` and its kin: `A=1,PATH=$PATH:/opt/bin`, or one property for each variable. */
export function stageEnvironment(translation: Translation, side: "map" | "reduce"): Record<string, string> {
  const { properties } = translation;
  const property = `mapreduce.${side}.env`;
  const list = properties.text(property) ?? properties.text("mapred.child.env") ?? "";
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
    ...commandEnvironment(translation),
  };
  const { classPath = [] } = translation;
  if (classPath.length > 0) environment.CLASSPATH = [...classPath, environment.CLASSPATH || "."].join(":");
  return environment;
}

function commandEnvironment({ args }: Translation): Record<string, string> {
  return Object.fromEntries(
    args.all("cmdenv").map((assignment) => {
      const equals = assignment.indexOf("=");
      if (equals < 1) throw badOption(`-cmdenv ${excerpt(assignment)} sets nothing.`, "Write -cmdenv NAME=value.");
      return [assignment.slice(0, equals), assignment.slice(equals + 1)];
    }),
  );
}
