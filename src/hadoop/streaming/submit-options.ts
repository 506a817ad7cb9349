// Translates the properties that say how a cluster treats a job: its queue, priority, resources, ACLs and scheduling.

import {
  validateTaskResources,
  parseJobIdLists,
  parsePriorityOption,
  parseSizeOption,
} from "../../client/specs/common-options.ts";
import { MiB } from "../../model/limits.ts";
import { NAME_PATTERN } from "../../model/name-patterns.ts";
import { ResourceVector } from "../../model/resources.ts";
import {
  PRIORITIES,
  DEFAULT_SCHEDULING_OPTIONS,
  type Acl,
  type Priority,
  type Resources,
  type SchedulingOptions,
  type ResolvedSubmitOptions,
  type TaskRetryPolicy,
} from "../../model/spec.ts";
import { assertDefined } from "../../util/assert.ts";
import type { HadoopProperties } from "../conf/properties.ts";
import type { TranslationContext } from "./translation-context.ts";

const YARN_RESOURCE_NAMES = new Map([
  ["vcores", "cpus"],
  ["memory-mb", "memory"],
  ["yarn.io/gpu", "gpus"],
]);

export function translateSubmitOptions(context: TranslationContext): ResolvedSubmitOptions {
  const { args, properties } = context;
  const readAcl = (right: string) => parseHadoopAcl(properties.getString(`mapreduce.job.acl-${right}-job`) ?? "");
  return {
    user: properties.getString("mapreduce.job.user.name")?.trim() || null,
    queue: assertDefined(properties.getString("mapreduce.job.queuename"), "the job's queue has a default").trim(),
    priority: parseHadoopPriority(properties.getString("mapreduce.job.priority")?.trim() || "DEFAULT"),
    resources: { map: translateResources(context, "map"), reduce: translateResources(context, "reduce") },
    acls: { view: readAcl("view"), modify: readAcl("modify") },
    after: parseJobIdLists(args.all("after")),
  };
}

export function translateSchedulingOptions({ properties }: TranslationContext): SchedulingOptions {
  const perTaskType = <T>(valueOf: (side: string) => T) => ({ map: valueOf("map"), reduce: valueOf("reduce") });
  const limit = (name: string, max?: number) => Math.max(properties.getInteger(name, -1, max) ?? 0, 0) || null;
  return {
    slowStart:
      properties.getFraction("mapreduce.job.reduce.slowstart.completedmaps") ??
      DEFAULT_SCHEDULING_OPTIONS.slowStart,
    speculative: perTaskType((side) => properties.getBoolean(`mapreduce.${side}.speculative`, true)),
    maxRunning: perTaskType((side) => limit(`mapreduce.job.running.${side}.limit`)),
    maxFailuresPerWorker:
      properties.getInteger("mapreduce.job.maxtaskfailures.per.tracker", 1) ??
      DEFAULT_SCHEDULING_OPTIONS.maxFailuresPerWorker,
    maxReduceInputBytes: limit("mapreduce.reduce.input.limit", Infinity),
  };
}

export function translateRetryPolicy(properties: HadoopProperties, side: "map" | "reduce"): TaskRetryPolicy {
  return {
    maxAttempts: properties.getInteger(`mapreduce.${side}.maxattempts`, 1) ?? 4,
    toleratedFailurePercent: properties.getInteger(`mapreduce.${side}.failures.maxpercent`, 0, 100) ?? 0,
  };
}

/** `mapreduce.map.resource.NAME` wins over the older properties, and Howdah's own options over both. */
function translateResources({ args, properties }: TranslationContext, side: string): Resources {
  const prefix = `mapreduce.${side}.resource.`;
  const resources: Resources = {
    cpus: Math.max(properties.getInteger(`mapreduce.${side}.cpu.vcores`, -1) ?? 1, 1),
    memory: Math.max(properties.getInteger(`mapreduce.${side}.memory.mb`, -1) ?? 0, 0) * MiB,
  };
  for (const [property, text] of properties.entries()) {
    if (!property.startsWith(prefix) || text === "") continue;
    const name = YARN_RESOURCE_NAMES.get(property.slice(prefix.length)) ?? property.slice(prefix.length);
    // As in YARN, memory without a unit is in MiB.
    if (name === "memory") resources.memory = parseSizeOption(/^\d+$/.test(text) ? `${text}M` : text, property);
    else resources[name] = properties.getInteger(property, 0) ?? NaN;
  }
  for (const name of ["cpus", "gpus"] as const)
    if (args.has(name)) resources[name] = Number(args.first(name) || NaN);
  const memory = args.first("memory");
  if (memory !== undefined) resources.memory = parseSizeOption(memory, "--memory");
  return Object.fromEntries(ResourceVector.of(validateTaskResources(resources)).list());
}

/** As numbers, 1 is VERY_LOW and 5 is VERY_HIGH. */
export function parseHadoopPriority(text: string): Priority {
  if (/^(DEFAULT|0)$/i.test(text)) return "NORMAL";
  if (!/^-?\d+$/.test(text)) return parsePriorityOption(text);
  const level = Math.min(Math.max(Number(text), 1), PRIORITIES.length);
  return PRIORITIES[PRIORITIES.length - level]!;
}

/** Parses `user1,user2 group1,group2`, which is split at its first space. Names that Howdah cannot have are dropped. */
function parseHadoopAcl(text: string): Acl {
  const [, users = "", groups = ""] = /^([^ ]*) ?(.*)$/s.exec(text) ?? [];
  if (users.trim() === "*" || groups.trim() === "*") return ["*"];
  const parseNames = (list: string) =>
    list
      .split(",")
      .map((name) => name.trim())
      .filter((name) => NAME_PATTERN.test(name));
  return [...parseNames(users), ...parseNames(groups).map((name) => `group:${name}`)];
}
