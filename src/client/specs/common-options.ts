// The options that every kind of job has: its queue, priority, resources, ACLs and dependencies.

import { badOptionError } from "../../model/errors.ts";
import { isJobId, type JobId } from "../../model/ids.ts";
import {
  ACL_ENTRY_PATTERN,
  ACL_ENTRY_DESCRIPTION,
  RESOURCE_NAME_PATTERN,
  RESOURCE_NAME_DESCRIPTION,
} from "../../model/name-patterns.ts";
import { parseSize, SIZE_DESCRIPTION } from "../../util/units.ts";
import {
  PRIORITIES,
  type Acl,
  type Priority,
  type Resources,
  type ResolvedSubmitOptions,
} from "../../model/spec.ts";
import { quoteExcerpt } from "../../util/text.ts";

export interface CommonJobOptions {
  queue?: string;
  /** VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW. */
  priority?: string;
  /** The memory that each task needs, such as `4G`. */
  memory?: string;
  cpus?: number;
  gpus?: number;
  /** How much each task needs of the named resources that workers declare. */
  resources?: Resources;
  /** Who else may see the job: users' names, `group:NAME`, or `*` for everyone. */
  view?: string[];
  /** Who else may kill the job or change its priority. */
  modify?: string[];
  /** The jobs that must succeed before this job starts. This option needs a cluster. */
  after?: string[];
}

export function resolveCommonOptions({
  queue = "default",
  priority = "NORMAL",
  memory,
  cpus = 1,
  gpus,
  resources,
  view = [],
  modify = [],
  after = [],
}: CommonJobOptions): ResolvedSubmitOptions {
  const taskResources = validateTaskResources({
    cpus,
    ...(memory !== undefined && { memory: parseSizeOption(memory, "The memory") }),
    ...(gpus && { gpus }),
    ...resources,
  });
  return {
    user: null,
    queue,
    priority: parsePriorityOption(priority),
    resources: { map: taskResources, reduce: taskResources },
    after: parseJobIdLists(after),
    acls: { view: parseAclLists(view), modify: parseAclLists(modify) },
  };
}

export function parseJobIdLists(lists: string[]): JobId[] {
  const ids = [...new Set(lists.flatMap((list) => list.split(",")).map((id) => id.trim()))];
  const bad = ids.find((id) => !isJobId(id));
  if (bad === undefined) return ids as JobId[];
  throw badOptionError(`${quoteExcerpt(bad)} is not a job's id.`, "--after takes the id that --detach printed.");
}

export function validateTaskResources(resources: Resources): Resources {
  const isValid = (name: string, amount: number) =>
    RESOURCE_NAME_PATTERN.test(name) && Number.isSafeInteger(amount) && amount >= (name === "cpus" ? 1 : 0);
  const invalid = Object.entries(resources).find(([name, amount]) => !isValid(name, amount));
  if (!invalid) return resources;
  const [name, amount] = invalid;
  throw badOptionError(
    `A task cannot ask for ${amount} of ${quoteExcerpt(name)}.`,
    `A resource's name is ${RESOURCE_NAME_DESCRIPTION}, and its amount a whole number. Each task takes at least one CPU.`,
  );
}

export function parsePriorityOption(text: string): Priority {
  const priority = PRIORITIES.find((name) => name === text.trim().toUpperCase().replace("-", "_"));
  if (priority) return priority;
  throw badOptionError(`${quoteExcerpt(text)} is not a priority.`, `Choose one of ${PRIORITIES.join(", ")}.`);
}

export function parseSizeOption(text: string, optionName: string): number {
  const bytes = parseSize(text);
  if (bytes) return bytes;
  throw badOptionError(`${optionName} is ${quoteExcerpt(text)}.`, `It must be ${SIZE_DESCRIPTION}.`);
}

function parseAclLists(lists: string[]): Acl {
  const entries = lists.flatMap((list) => list.split(",")).map((entry) => entry.trim());
  const bad = entries.find((entry) => !ACL_ENTRY_PATTERN.test(entry));
  if (bad === undefined) return entries;
  throw badOptionError(
    `${quoteExcerpt(bad)} cannot be on an access list.`,
    `Each entry must be ${ACL_ENTRY_DESCRIPTION}.`,
  );
}
