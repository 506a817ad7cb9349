import { arrayIndexOfTask } from "../model/array-indexes.ts";
import type { InputSplit } from "../model/attempts/task-work.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { getRedactor } from "../model/secrets/redactor.ts";
import type { JobSpec } from "../model/spec.ts";
import { isDataJob } from "../model/job-kinds.ts";
import type { ScheduledAttempt } from "../scheduler/protocol.ts";
import { formatCount, formatPlural, quoteExcerpt } from "../util/text.ts";

/** Says which part of a job's work a failed task had, such as "map 3, reading a.txt, bytes 0 to 99". May be empty. */
export function describeTask(
  { kind, index }: ScheduledAttempt,
  spec: JobSpec,
  plan: InputSplit[][],
  reduces: number,
): string {
  if (spec.kind === "command" && kind === "map" && spec.indexes) {
    const arrayIndex = arrayIndexOfTask(spec.indexes, index);
    const item = spec.items?.[arrayIndex - 1];
    if (item === undefined) return `index ${arrayIndex}`;
    const redactedItem = getRedactor(spec).forTask(index).redactText(item, "command");
    return `index ${arrayIndex}, for ${quoteExcerpt(redactedItem)}`;
  }
  if (!isDataJob(spec)) return "";
  if (kind === "reduce") return `reduce ${index} of ${reduces}, reading its share of the maps' output`;
  if (kind !== "map") return "";
  if (!traitsOf(spec).splitsAreFileRanges) return `map ${index}`;
  const [{ file, start, length }, ...others] = plan[index] as [InputSplit, ...InputSplit[]];
  const more = others.length > 0 ? `, and ${formatPlural(others.length, "more piece")} of input` : "";
  return `map ${index}, reading ${file.path}, bytes ${formatCount(start)} to ${formatCount(start + length)}${more}`;
}
