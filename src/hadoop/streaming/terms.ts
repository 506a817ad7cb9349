import { checkedResources, jobIdsOf, priorityOf, sizeOf } from "../../client/specs/submit-options.ts";
import { MiB } from "../../model/limits.ts";
import { NAME } from "../../model/names.ts";
import { Amounts } from "../../model/resources.ts";
import {
  PRIORITIES,
  USUAL_TACTICS,
  type Acl,
  type Priority,
  type Resources,
  type Tactics,
  type Terms,
} from "../../model/spec.ts";
import type { Translation } from "./translation.ts";

const YARN_NAMES = new Map([
  ["vcores", "cpus"],
  ["memory-mb", "memory"],
  ["yarn.io/gpu", "gpus"],
]);

export function translateTerms(translation: Translation): Terms {
  const { args, properties } = translation;
  const aclFor = (right: string) => parseAcl(properties.text(`mapreduce.job.acl-${right}-job`) ?? "");
  return {
    user: properties.text("mapreduce.job.user.name")?.trim() || null,
    queue: properties.text("mapreduce.job.queuename")!.trim(),
    priority: parsePriority(properties.text("mapreduce.job.priority")?.trim() || "DEFAULT"),
    resources: { map: resourcesOf(translation, "map"), reduce: resourcesOf(translation, "reduce") },
    acls: { view: aclFor("view"), modify: aclFor("modify") },
    after: jobIdsOf(args.all("after")),
  };
}

export function translateTactics({ properties }: Translation): Tactics {
  const each = <T>(valueOf: (side: string) => T) => ({ map: valueOf("map"), reduce: valueOf("reduce") });
  const limit = (name: string, most?: number) => Math.max(properties.integer(name, -1, most) ?? 0, 0) || null;
  return {
    slowStart: properties.fraction("mapreduce.job.reduce.slowstart.completedmaps") ?? USUAL_TACTICS.slowStart,
    speculative: each((side) => properties.flag(`mapreduce.${side}.speculative`, true)),
    maxRunning: each((side) => limit(`mapreduce.job.running.${side}.limit`)),
    maxFailuresPerWorker:
      properties.integer("mapreduce.job.maxtaskfailures.per.tracker", 1) ?? USUAL_TACTICS.maxFailuresPerWorker,
    maxReduceInputBytes: limit("mapreduce.reduce.input.limit", Infinity),
  };
}

/** `mapreduce.map.resource.NAME` wins over the older properties, and Howdah's own options over both. */
function resourcesOf({ args, properties }: Translation, side: string): Resources {
  const prefix = `mapreduce.${side}.resource.`;
  const resources: Resources = {
    cpus: Math.max(properties.integer(`mapreduce.${side}.cpu.vcores`, -1) ?? 1, 1),
    memory: Math.max(properties.integer(`mapreduce.${side}.memory.mb`, -1) ?? 0, 0) * MiB,
  };
  for (const [property, text] of properties
    .entries()
    .filter(([name, value]) => name.startsWith(prefix) && value !== "")) {
    const name = YARN_NAMES.get(property.slice(prefix.length)) ?? property.slice(prefix.length);
    resources[name] =
      name === "memory"
        ? sizeOf(/^\d+$/.test(text) ? `${text}M` : text, property)
        : properties.integer(property, 0)!;
  }
  for (const name of ["cpus", "gpus"] as const)
    if (args.has(name)) resources[name] = Number(args.first(name) || NaN);
  if (args.has("memory")) resources.memory = sizeOf(args.first("memory")!, "--memory");
  return Object.fromEntries(Amounts.of(checkedResources(resources)).list());
}

/** As numbers, 1 is VERY_LOW and 5 is VERY_HIGH. */
export function parsePriority(text: string): Priority {
  if (/^(DEFAULT|0)$/i.test(text)) return "NORMAL";
  return /^-?\d+$/.test(text) ? PRIORITIES[5 - Math.min(Math.max(Number(text), 1), 5)]! : priorityOf(text);
}

/** `user1,user2 group1,group2`, cut at the first space. A name that nobody here can have is left out. */
function parseAcl(text: string): Acl {
  const [, users = "", groups = ""] = /^([^ ]*) ?(.*)$/s.exec(text)!;
  if (users.trim() === "*" || groups.trim() === "*") return ["*"];
  const namesIn = (list: string) =>
    list
      .split(",")
      .map((name) => name.trim())
      .filter((name) => NAME.test(name));
  return [...namesIn(users), ...namesIn(groups).map((name) => `group:${name}`)];
}
