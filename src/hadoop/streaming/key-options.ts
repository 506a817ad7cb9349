// The options of KeyFieldBasedComparator and KeyFieldBasedPartitioner, such as "-k2,2nr -k1.3".

import { badOption } from "../../model/errors.ts";
import { WHOLE_KEY, type KeyRange } from "../../model/spec.ts";
import { excerpt } from "../../util/text.ts";

const KEY = /^-k(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$/;
const FORM = "A key is -kF[.C][nr][,F[.C][nr]], with fields F and bytes C counted from 1.";

export function parseKeyOptions(options: string, property: string, warn: (text: string) => void): KeyRange[] {
  const ranges: KeyRange[] = [];
  let globalFlags = "";
  for (const word of options
    .replace(/(^|\s)-k\s+/g, "$1-k")
    .split(/\s+/)
    .filter(Boolean)) {
    if (word === "-n" || word === "-r" || word === "-nr") {
      globalFlags += word;
    } else if (word.startsWith("-k")) {
      ranges.push(parseKey(word, property));
    } else {
      warn(`As in Hadoop, ${excerpt(word)} in ${property} is ignored: only -k, -n, -r and -nr mean anything.`);
    }
  }
  if (ranges.length === 0) ranges.push(WHOLE_KEY);
  return ranges.map((range) => (range.numeric || range.reverse ? range : { ...range, ...flagsIn(globalFlags) }));
}

function parseKey(word: string, property: string): KeyRange {
  const [, startField = "0", startByte = "1", startFlags, endField = "0", endByte = "0", endFlags = ""] =
    KEY.exec(word) ?? [];
  if (Number(startField) === 0 || Number(startByte) === 0)
    throw badOption(`${property} has a bad key, ${excerpt(word)}.`, FORM);
  return {
    startField: Number(startField),
    startByte: Number(startByte),
    endField: Number(endField),
    endByte: Number(endByte),
    ...flagsIn(startFlags + endFlags),
  };
}

const flagsIn = (flags: string) => ({ numeric: flags.includes("n"), reverse: flags.includes("r") });
