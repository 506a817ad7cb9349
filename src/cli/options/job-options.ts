// The options that `howdah run` and `howdah exec` share.

import { MAX_SLOTS } from "../../model/limits.ts";
import type { Resources } from "../../model/spec.ts";
import { parseResourceAmounts } from "../../terminal/option-values.ts";
import { CLUSTER_SECTION, RUN_OPTIONS, TASK_SECTION } from "../../terminal/run-options.ts";
import type { OptionSpec, OptionTable, Values } from "../parser/options.ts";
import { integer } from "./value-parsers.ts";

const MAX_RETRIES = 1000;

export const JOB_OPTIONS = {
  name: { value: "NAME", description: "Names the job." },
  files: {
    value: "A,B#NAME",
    description: "Ships files, folders or URLs to each task's folder. `#NAME` sets an item's name in that folder.",
    details: "See [the dependency cache](../guides/dependency-cache.md).",
    repeatable: true,
  },
  archives: {
    value: "A,B#NAME",
    description: "Ships archives as `--files` does, and unpacks each.",
    repeatable: true,
  },
  ...RUN_OPTIONS,
  cpus: { ...RUN_OPTIONS.cpus, parse: integer(1, MAX_SLOTS) },
  gpus: { ...RUN_OPTIONS.gpus, parse: integer(0, MAX_SLOTS) },
  after: { ...RUN_OPTIONS.after, repeatable: true },
  resource: {
    value: "NAME=N",
    description: "Asks for this amount of a resource that workers declare.",
    section: TASK_SECTION,
    repeatable: true,
    parse: parseResourceAmounts,
  },
  view: {
    value: "WHO",
    description: "Lets others see the job: a comma list of users, `group:NAME`, or `*` for everyone.",
    details: "See [Access control lists](../guides/security.md#access-control-lists).",
    section: CLUSTER_SECTION,
    repeatable: true,
  },
  modify: {
    value: "WHO",
    description: "Lets others kill the job or change its priority. The list is written as for `--view`.",
    section: CLUSTER_SECTION,
    repeatable: true,
  },
} as const satisfies OptionTable;

/** Each command adds its own default. */
export const RETRIES_OPTION = {
  value: "N",
  description: "Retries a failed task up to this many times.",
  parse: integer(0, MAX_RETRIES),
} as const satisfies OptionSpec;

/** Picks the options that describe the job, as opposed to those that say how to run it. */
export function toJobOptions(values: Values<typeof JOB_OPTIONS>) {
  const { name, files, archives, overwrite, cpus, gpus, memory, queue, priority, after, view, modify } = values;
  const resources = mergeResources(values.resource);
  return { name, files, archives, overwrite, cpus, gpus, memory, resources, queue, priority, after, view, modify };
}

/** Merges the values of a repeated `--resource`. The last amount of each resource counts. */
export const mergeResources = (lists: Resources[] = []): Resources => Object.assign({}, ...lists) as Resources;
