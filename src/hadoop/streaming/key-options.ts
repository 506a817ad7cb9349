// The options of KeyFieldBasedComparator and KeyFieldBasedPartitioner, such as "-k2,2nr -k1.3".

import { badOptionError } from "../../model/errors.ts";
import { WHOLE_KEY_RANGE, type KeyFieldRange } from "../../model/spec.ts";
import { quoteExcerpt } from "../../util/text.ts";

/** The form in `KEY_SPEC_USAGE`. The groups are the field, byte and flags of the key's start, and then of its end. */
const KEY_SPEC_PATTERN = /^-k(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$/;
const KEY_SPEC_USAGE = "A key is -kF[.C][nr][,F[.C][nr]], with fields F and bytes C counted from 1.";

export function parseKeyOptions(options: string, property: string, warn: (text: string) => void): KeyFieldRange[] {
  const ranges: KeyFieldRange[] = [];
  let globalFlags = "";
  // `-k 2` is the same as `-k2`.
  const words = options.replace(/(^|\s)-k\s+/g, "$1-k").split(/\s+/);
  for (const word of words.filter(Boolean)) {
    if (word === "-n" || word === "-r" || word === "-nr") {
      globalFlags += word;
    } else if (word.startsWith("-k")) {
      ranges.push(parseKeySpec(word, property));
    } else {
      warn(`As in Hadoop, ${quoteExcerpt(word)} in ${property} is ignored: only -k, -n, -r and -nr mean anything.`);
    }
  }
  if (ranges.length === 0) ranges.push(WHOLE_KEY_RANGE);
  return ranges.map((range) =>
    range.numeric || range.reverse ? range : { ...range, ...parseSortFlags(globalFlags) },
  );
}

function parseKeySpec(word: string, property: string): KeyFieldRange {
  const [, startField = "0", startByte = "1", startFlags, endField = "0", endByte = "0", endFlags = ""] =
    KEY_SPEC_PATTERN.exec(word) ?? [];
  if (Number(startField) === 0 || Number(startByte) === 0)
    throw badOptionError(`${property} has a bad key, ${quoteExcerpt(word)}.`, KEY_SPEC_USAGE);
  return {
    startField: Number(startField),
    startByte: Number(startByte),
    endField: Number(endField),
    endByte: Number(endByte),
    ...parseSortFlags(startFlags + endFlags),
  };
}

const parseSortFlags = (flags: string) => ({ numeric: flags.includes("n"), reverse: flags.includes("r") });
