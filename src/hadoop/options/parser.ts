// The parser for Hadoop's syntax, in which a long option has a single dash. Every Hadoop command reads its options
// here. Howdah's own syntax has its own parser, in src/cli/parser.

import { missingValueError } from "../../terminal/option-values.ts";

export interface HadoopOptionSpec {
  /** The placeholder for the option's value, such as `DIR`. An option without one takes no value. */
  value?: string;
  /**
   * With `oneOrMore`, the values end at a word that starts with a dash. With `any`, a negative number is a value too.
   */
  arity?: "oneOrMore" | "any";
  /** Matches the other names that stand for this option. */
  aliases?: RegExp;
}

export type HadoopOptionTable<Name extends string = string> = Record<Name, HadoopOptionSpec>;

/**
 * Hadoop has two dialects. Its tools also accept `--name`, `-name=VALUE` and `-DNAME=VALUE`, and refuse an option as a
 * value. The commands of the file shell accept only `-name`, and take whatever word follows as the value.
 */
type Dialect = "tools" | "fileShell";

interface Occurrence<Name> {
  name: Name;
  /** The option as it was typed, without its value. */
  flag: string;
  values: string[];
}

/** The options that a command line has, in their order. */
export class HadoopOptions<Name extends string = string> {
  readonly occurrences: Occurrence<Name>[];

  constructor(occurrences: Occurrence<Name>[]) {
    this.occurrences = occurrences;
  }

  has(name: Name): boolean {
    return this.occurrences.some((each) => each.name === name);
  }

  first(name: Name): string | undefined {
    return this.occurrences.find((each) => each.name === name)?.values[0];
  }

  /** The values of the option's last occurrence. */
  latest(name: Name): string[] | undefined {
    return this.occurrences.findLast((each) => each.name === name)?.values;
  }

  /** All values of the first name, then all values of the second, and so on. */
  all(...names: Name[]): string[] {
    return names.flatMap((name) => this.occurrences.flatMap((each) => (each.name === name ? each.values : [])));
  }

  rewrite(name: Name, change: (value: string) => string): void {
    for (const each of this.occurrences) if (each.name === name) each.values = each.values.map(change);
  }
}

/**
 * Reads options until it meets a word that is not an option of the table. That word starts `rest`, and the caller
 * decides whether it is an operand or a mistake.
 */
export function readHadoopOptions<Name extends string>(
  words: string[],
  table: HadoopOptionTable<Name>,
  dialect: Dialect = "tools",
): { options: HadoopOptions<Name>; rest: string[] } {
  const occurrences: Occurrence<Name>[] = [];
  let index = 0;
  while (index < words.length) {
    const option = matchOption(words[index]!, table, dialect);
    if (!option) break;
    index++;
    occurrences.push(option);
    const { value, arity } = table[option.name];
    if (value === undefined) continue;

    if (arity !== "any" && option.values.length === 0) {
      const next = words[index];
      const isMissing = next === undefined || matchOption(next, table, dialect) !== null;
      if (isMissing && dialect === "tools") throw missingValueError(option.flag);
      option.values.push(next ?? "");
      index++;
    }
    if (arity === undefined) continue;
    const endOfValues = arity === "any" ? /^--?[a-z]/i : /^-/;
    for (; index < words.length && !endOfValues.test(words[index]!); index++) option.values.push(words[index]!);
  }
  return { options: new HadoopOptions(occurrences), rest: words.slice(index) };
}

/** Returns the option that the word is, with the value that is attached to it, if any. */
function matchOption<Name extends string>(
  word: string,
  table: HadoopOptionTable<Name>,
  dialect: Dialect,
): Occurrence<Name> | null {
  const nameOf = (flag: string): Name | undefined => {
    const typed = (dialect === "tools" ? /^--?(.+)$/s : /^-(.+)$/s).exec(flag)?.[1];
    if (typed === undefined) return undefined;
    if (Object.hasOwn(table, typed)) return typed as Name;
    return (Object.keys(table) as Name[]).find((name) => table[name].aliases?.test(typed));
  };
  const wholeName = nameOf(word);
  if (wholeName) return { name: wholeName, flag: word, values: [] };
  if (dialect === "fileShell") return null;

  const [, flag = "", attachedValue = ""] = /^(-D)(.+)$/s.exec(word) ?? /^(--?\w+)=(.*)$/s.exec(word) ?? [];
  const name = nameOf(flag);
  return name && table[name].value !== undefined ? { name, flag, values: [attachedValue] } : null;
}
