// The parser for Howdah's syntax: `--name VALUE`, `--name=VALUE`, `-f`, operands, and `--` to end the options.
// Hadoop's syntax has its own parser, in src/hadoop/options.

import { badOptionError, type HowdahError } from "../../model/errors.ts";
import { missingValueError } from "../../terminal/option-values.ts";
import { findClosestMatch, quoteExcerpt } from "../../util/text.ts";
import {
  flagOf,
  negatedFlagOf,
  optionLabel,
  type OperandTable,
  type OptionSpec,
  type OptionTable,
  type Values,
} from "./options.ts";

export interface Syntax<Options extends OptionTable, Operands extends OperandTable> {
  options?: Options;
  operands?: Operands;
  /** The options end at the first operand, so that the operands can be another program's command line. */
  stopsAtFirstOperand?: boolean;
  /** Replaces the general error for too few or too many operands. */
  operandCountError?(operands: string[]): HowdahError;
}

/** A command line that has been split into options and operands, before any value is checked. */
interface ScannedWords {
  /** The values of each option that was given, by its key. An option whose last form was `--no-NAME` has `false`. */
  options: Map<string, string[] | false>;
  operands: string[];
  asksForHelp: boolean;
}

/** A lone dash and a negative number are values. */
const looksLikeOption = (word: string) => /^-(?!\d)./s.test(word);

/**
 * Returns the values of the operands and the options together, or null if the words ask for help.
 * `command` is the whole name, such as `howdah job list`.
 */
export function parseCommandLine<Options extends OptionTable, Operands extends OperandTable>(
  command: string,
  words: string[],
  syntax: Syntax<Options, Operands>,
): (Values<Options> & Values<Operands>) | null {
  const advice = `Run \`${command} --help\` for the options.`;
  const scanned = scanWords(words, syntax, advice);
  if (scanned.asksForHelp) return null;
  return {
    ...parseOperands(scanned.operands, syntax, advice),
    ...parseOptions(scanned.options, syntax.options ?? {}, advice),
  } as Values<Options> & Values<Operands>;
}

function scanWords(words: string[], syntax: Syntax<OptionTable, OperandTable>, advice: string): ScannedWords {
  const flags = indexByFlag(syntax.options ?? {});
  const scanned: ScannedWords = { options: new Map(), operands: [], asksForHelp: false };
  /** The list to which a word that is not an option is added. */
  let openList = scanned.operands;
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    if (word === "--" || (syntax.stopsAtFirstOperand && !looksLikeOption(word))) {
      const remaining = words.slice(word === "--" ? index + 1 : index);
      return { ...scanned, operands: scanned.operands.concat(remaining) };
    }
    if (!looksLikeOption(word)) {
      openList.push(word);
      continue;
    }
    openList = scanned.operands;
    if (word === "--help" || word === "-h") {
      scanned.asksForHelp = true;
      continue;
    }

    const [, flag = word, attachedValue] = /^(--[^=]+)=(.*)$/s.exec(word) ?? [];
    const found = flags.get(flag);
    if (!found) throw unknownOptionError(word, [...flags.keys(), "--help"], advice);
    const { key, option, isNegated } = found;
    if (isNegated || option.value === undefined) {
      if (attachedValue !== undefined) throw badOptionError(`The option ${flag} takes no value.`, advice);
      scanned.options.set(key, isNegated ? false : []);
      continue;
    }

    const next = words[index + 1];
    const takesNext =
      attachedValue === undefined && next !== undefined && (option.takesOptionAsValue || !looksLikeOption(next));
    if (takesNext) index++;
    const value = takesNext ? next : (attachedValue ?? option.impliedValue);
    if (value === undefined) throw missingValueError(flag);
    const values = scanned.options.get(key) || [];
    values.push(value);
    scanned.options.set(key, values);
    if (option.takesFollowingWords) openList = values;
  }
  return scanned;
}

function indexByFlag(table: OptionTable) {
  const flags = new Map<string, { key: string; option: OptionSpec; isNegated?: boolean }>();
  for (const [key, option] of Object.entries(table)) {
    flags.set(flagOf(key), { key, option });
    if (option.short) flags.set(`-${option.short}`, { key, option });
    if (option.negation) flags.set(negatedFlagOf(key), { key, option, isNegated: true });
  }
  return flags;
}

function unknownOptionError(word: string, flags: string[], advice: string): HowdahError {
  const longNames = flags.filter((flag) => flag.startsWith("--")).map((flag) => flag.slice(2));
  const suggestion = findClosestMatch(word.replace(/^-+|=.*/gs, ""), longNames);
  return badOptionError(`${word} is not an option.`, suggestion ? `Did you mean --${suggestion}?` : advice);
}

function parseOptions(given: ScannedWords["options"], table: OptionTable, advice: string): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [key, option] of Object.entries(table)) {
    const texts = given.get(key) ?? readVariable(option);
    if (texts === undefined) {
      if (option.required) throw missingOptionError(optionLabel(key, option), advice);
      continue;
    }
    const conflict = option.conflicts?.find((other) => given.has(other));
    if (conflict) throw badOptionError(`${flagOf(key)} cannot be used with ${flagOf(conflict)}.`, advice);
    if (texts === false) values[key] = false;
    else if (option.value === undefined) values[key] = true;
    else values[key] = convert(flagOf(key), texts, option);
  }
  return values;
}

export const missingOptionError = (label: string, advice: string): HowdahError =>
  badOptionError(`Required option '${label}' not specified.`, advice);

function readVariable({ variable }: OptionSpec): string[] | undefined {
  const text = variable && process.env[variable];
  return text === undefined ? undefined : [text];
}

function parseOperands(
  words: string[],
  syntax: Syntax<OptionTable, OperandTable>,
  advice: string,
): Record<string, unknown> {
  const operands = Object.entries(syntax.operands ?? {});
  const countError = (message: string) => syntax.operandCountError?.(words) ?? badOptionError(message, advice);
  const missing = operands[words.length]?.[1];
  if (missing?.required) throw countError(`Missing required argument '${missing.value}'.`);
  const extra = operands.at(-1)?.[1].repeatable ? undefined : words[operands.length];
  if (extra !== undefined) throw countError(`Too many arguments: ${quoteExcerpt(extra)} belongs to no option.`);

  const values: Record<string, unknown> = {};
  for (const [index, [key, operand]] of operands.entries()) {
    const texts = words.slice(index, operand.repeatable ? undefined : index + 1);
    if (texts.length > 0) values[key] = convert(operand.value, texts, operand);
  }
  return values;
}

function convert(label: string, texts: string[], { parse, repeatable }: OptionSpec): unknown {
  const values = parse ? texts.map((text) => parse(label, text)) : texts;
  return repeatable ? values : values.at(-1);
}
