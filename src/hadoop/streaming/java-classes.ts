// Resolves the names of Java classes in a streaming job to Howdah's built-in equivalents.

import { NeedsJavaError } from "../compatibility/needs-java.ts";
import { findClosestMatch } from "../../util/text.ts";
import type { StreamingArguments } from "./arguments.ts";

const RUN_AS_PROGRAM_ADVICE =
  "Run the code as a program that reads and prints lines, as in -libjars app.jar -mapper 'java com.example.Main'. ";

/** What a user can do in place of their own class, by the class's role. */
const ADVICE_BY_ROLE: Record<string, string> = {
  mapper: RUN_AS_PROGRAM_ADVICE,
  combiner: RUN_AS_PROGRAM_ADVICE,
  reducer: RUN_AS_PROGRAM_ADVICE,
  partitioner: "Have the mapper print what to partition by as the key's first field, and hash that with -k1,1. ",
  comparator: "Have the mapper print a key that sorts as it should by its bytes or its fields. ",
  "input format": "List the files in a text file, read that with NLineInputFormat, and have the mapper open each. ",
  "output format": "Have the last program write its files in $mapreduce_task_output_dir. ",
};

/**
 * Looks a class up by its simple name, in whichever of Hadoop's packages it is given. `role` is for the error message.
 * A class in another package is never taken for Hadoop's, even if it has the same simple name.
 */
export function resolveHadoopClass<T>(className: string, role: string, builtInClasses: Record<string, T>): T {
  const [, name] = /^(?:org\.apache\.hadoop\.(?:[a-z]\w*\.)*)?([\w$]+)$/.exec(className.trim()) ?? [];
  if (name !== undefined && Object.hasOwn(builtInClasses, name)) return builtInClasses[name]!;
  const known = Object.keys(builtInClasses);
  const suggestion = name && findClosestMatch(name, known);
  const advice = suggestion ? "" : (ADVICE_BY_ROLE[role] ?? "");
  throw new NeedsJavaError(
    `the ${role} ${className}`,
    `${advice}Howdah has built in: ${known.join(", ")}.`,
    suggestion,
  );
}

/**
 * Finds a stage that may be a class of -libjars with a short name, such as `Tokenize` or `app.Tokenize`. A program may
 * have such a name too, so only Hadoop's streaming jar, which tries to load the class, can tell.
 */
export function findPossibleStageClass(args: StreamingArguments): string | undefined {
  if (!args.has("libjars")) return undefined;
  return args
    .all("mapper", "combiner", "reducer")
    .find((word) => /^([a-z_]\w*\.)?[A-Z][\w$]*[a-z][\w$]*$/.test(word));
}

export function looksLikeJavaClass(word: string): boolean {
  return /^([a-z_]\w*\.){2,}[A-Z][\w$]+$/.test(word);
}
