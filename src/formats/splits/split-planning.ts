// The parts of cutting input into splits that streaming jobs and TypeScript jobs share.

import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import { HowdahError } from "../../model/errors.ts";
import { MAX_MAPS } from "../../model/limits.ts";
import { formatCount } from "../../util/text.ts";

/** As in Hadoop, a file's last split may be this much larger than the others. */
export const SPLIT_SLOP = 1.1;

/** Cuts a file at any byte. The reader of each split finds the record boundaries. */
export function* splitFileBySize(file: InputFile, splitBytes: number): Generator<InputSplit> {
  let start = 0;
  for (; file.size - start > SPLIT_SLOP * splitBytes; start += splitBytes) {
    yield { file, start, length: splitBytes, aligned: false };
  }
  yield { file, start, length: file.size - start, aligned: false };
}

/** Adds a map task that reads `split` to a plan. Throws if the plan then has too many. */
export function addMapForSplit(maps: InputSplit[][], split: InputSplit): void {
  maps.push([split]);
  if (maps.length <= MAX_MAPS) return;
  const message = `The job would have more than the limit of ${formatCount(MAX_MAPS)} maps.`;
  throw new HowdahError("TOO_MANY_TASKS", message, { remedy: "Make its splits larger." });
}
