// The Java classes that a streaming job may name, and what each means here.

import { unsupported } from "../../model/errors.ts";
import { nearest } from "../../util/text.ts";

const AS_A_PROGRAM =
  "Run the code as a program that reads and prints lines, as in -libjars app.jar -mapper 'java com.example.Main'. ";

/** What to do in place of a class of one's own, by its role. */
const INSTEAD: Record<string, string> = {
  mapper: AS_A_PROGRAM,
  combiner: AS_A_PROGRAM,
  reducer: AS_A_PROGRAM,
  partitioner: "Have the mapper print what to partition by as the key's first field, and hash that with -k1,1. ",
  comparator: "Have the mapper print a key that sorts as it should by its bytes or its fields. ",
  "input format": "List the files in a text file, read that with NLineInputFormat, and have the mapper open each. ",
  "output format": "Have the last program write its files in $mapreduce_task_output_dir. ",
};

/**
 * Picks by a class's own name, whichever of Hadoop's packages it is given in. `what` names its role.
 * A class of the user's own is never taken for Hadoop's, even if it has the same name.
 */
export function chooseClass<T>(className: string, what: string, meanings: Record<string, T>): T {
  const [, name] = /^(?:org\.apache\.hadoop\.(?:[a-z]\w*\.)*)?([\w$]+)$/.exec(className.trim()) ?? [];
  if (name !== undefined && Object.hasOwn(meanings, name)) return meanings[name]!;
  const known = Object.keys(meanings);
  const guess = name && nearest(name, known);
  const advice = guess ? `Did you mean ${guess}? ` : `It runs no Java. ${INSTEAD[what] ?? ""}`;
  throw unsupported(`the ${what} ${className}`, `${advice}It has built in: ${known.join(", ")}.`);
}

export function looksLikeClass(word: string): boolean {
  return /^([a-z_]\w*\.){2,}[A-Z][\w$]+$/.test(word);
}
