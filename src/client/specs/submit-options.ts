// What a job asks of a shared cluster, from what its user typed.

import { badOption } from "../../model/errors.ts";
import { isJobId, type JobId } from "../../model/ids.ts";
import { ACL_ENTRY, ACL_ENTRY_FORM, RESOURCE, RESOURCE_FORM } from "../../model/names.ts";
import { parseSize, SIZE_FORM } from "../../util/units.ts";
import { PRIORITIES, type Acl, type Priority, type Resources, type Terms } from "../../model/spec.ts";
import { excerpt } from "../../util/text.ts";

export interface TermOptions {
  queue?: string;
  /** VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW. */
  priority?: string;
  /** What each task needs, such as `4G`. */
  memory?: string;
  cpus?: number;
  gpus?: number;
  /** Of those that workers declare, by name. */
  resources?: Resources;
  /** Who else may see the job: users' names, `group:NAME`, or `*` for everyone. */
  view?: string[];
  /** Who else may kill it or change its priority. */
  modify?: string[];
  /** Jobs that must succeed before it starts. Only on a cluster. */
  after?: string[];
}

export function termsOf({
  queue = "default",
  priority = "NORMAL",
  memory,
  cpus = 1,
  gpus,
  resources,
  view = [],
  modify = [],
  after = [],
}: TermOptions): Terms {
  const needs = checkedResources({
    cpus,
    ...(memory !== undefined && { memory: sizeOf(memory, "The memory") }),
    ...(gpus && { gpus }),
    ...resources,
  });
  return {
    user: null,
    queue,
    priority: priorityOf(priority),
    resources: { map: needs, reduce: needs },
    after: jobIdsOf(after),
    acls: { view: aclOf(view), modify: aclOf(modify) },
  };
}

export function jobIdsOf(lists: string[]): JobId[] {
  const ids = [...new Set(lists.flatMap((list) => list.split(",")).map((id) => id.trim()))];
  const bad = ids.find((id) => !isJobId(id));
  if (bad === undefined) return ids as JobId[];
  throw badOption(`${excerpt(bad)} is not a job's id.`, "--after takes the id that --detach printed.");
}

export function checkedResources(resources: Resources): Resources {
  const [name, amount] =
    Object.entries(resources).find(
      ([each, count]) => !RESOURCE.test(each) || !Number.isSafeInteger(count) || count < Number(each === "cpus"),
    ) ?? [];
  if (name === undefined) return resources;
  throw badOption(
    `A task cannot ask for ${amount} of ${excerpt(name)}.`,
    `A resource's name is ${RESOURCE_FORM}, and its amount a whole number. Each task takes at least one CPU.`,
  );
}

export function priorityOf(text: string): Priority {
  const priority = PRIORITIES.find((name) => name === text.trim().toUpperCase().replace("-", "_"));
  if (priority) return priority;
  throw badOption(`${excerpt(text)} is not a priority.`, `Choose one of ${PRIORITIES.join(", ")}.`);
}

export function sizeOf(text: string, what: string): number {
  const bytes = parseSize(text);
  if (bytes) return bytes;
  throw badOption(`${what} is ${excerpt(text)}.`, `It must be ${SIZE_FORM}.`);
}

function aclOf(lists: string[]): Acl {
  const entries = lists.flatMap((list) => list.split(",")).map((entry) => entry.trim());
  const bad = entries.find((entry) => !ACL_ENTRY.test(entry));
  if (bad === undefined) return entries;
  throw badOption(`${excerpt(bad)} cannot be on an access list.`, `Each entry must be ${ACL_ENTRY_FORM}.`);
}
