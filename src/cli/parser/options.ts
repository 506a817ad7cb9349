// The tables that describe a command's options and operands, and the types of the values that parsing them gives.

import type { HelpRow, OptionHelp } from "../../terminal/help.ts";

/** Checks a word and converts it. `label` is the option or operand, for the error message. */
export type ValueParser<T> = (label: string, text: string) => T;

/** In a table, the key `dryRun` stands for the option `--dry-run`. */
export interface OptionSpec extends OptionHelp {
  /** A letter, for an option that takes no value. */
  short?: string;
  /** Without a parser, the value is the text as it was typed. */
  parse?: ValueParser<unknown>;
  required?: true;
  /** The values of all occurrences are collected in a list. Otherwise the last occurrence counts. */
  repeatable?: true;
  /** The words that follow the value are values too, as when the shell expands a glob. Needs `repeatable`. */
  takesFollowingWords?: true;
  /** The value may look like an option. Otherwise such a word means that the value was left out. */
  takesOptionAsValue?: true;
  /** Makes the value optional, and is used when the value is left out. */
  impliedValue?: string;
  /** The environment variable that gives the value when the option is left out. */
  variable?: string;
  /** The keys of the options that cannot be given together with this one. */
  conflicts?: readonly string[];
  /** The description of `--no-NAME`, which gives the value `false`. */
  negation?: string;
}

/** A word that belongs to no option. Operands are matched in the order of their table. */
export interface OperandSpec extends OptionHelp {
  value: string;
  parse?: ValueParser<unknown>;
  required?: true;
  /** The operand takes all remaining words. */
  repeatable?: true;
}

export type OptionTable = Record<string, OptionSpec>;
export type OperandTable = Record<string, OperandSpec>;

type SingleValue<Spec> = Spec extends { parse: ValueParser<infer T> }
  ? T
  : Spec extends { value: string }
    ? string
    : boolean;

type Value<Spec> =
  | (Spec extends { repeatable: true } ? SingleValue<Spec>[] : SingleValue<Spec>)
  | (Spec extends { negation: string } ? false : never);

/** The parsed values of a table. An option or operand that was left out has no key. */
export type Values<Table> = {
  [Key in keyof Table as Table[Key] extends { required: true } ? Key : never]: Value<Table[Key]>;
} & {
  [Key in keyof Table as Table[Key] extends { required: true } ? never : Key]?: Value<Table[Key]>;
};

/** Turns the key `dryRun` into `--dry-run`. */
export const flagOf = (key: string): string => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

export const negatedFlagOf = (key: string): string => `--no-${flagOf(key).slice(2)}`;

/** How an option is typed, such as `-f, --follow` or `--inspect [PORT]`. */
export function optionLabel(key: string, { short, value, impliedValue, takesFollowingWords }: OptionSpec): string {
  const flags = short ? `-${short}, ${flagOf(key)}` : flagOf(key);
  if (value === undefined) return flags;
  if (impliedValue !== undefined) return `${flags} [${value}]`;
  return `${flags} ${value}${takesFollowingWords ? "…" : ""}`;
}

export function operandLabel({ value, required, repeatable }: OperandSpec): string {
  const label = repeatable ? `${value}…` : value;
  return required ? label : `[${label}]`;
}

export function describeOption(key: string, option: OptionSpec): HelpRow[] {
  const row: HelpRow = { ...option, label: optionLabel(key, option) };
  if (option.repeatable) row.description += " It can be repeated.";
  if (option.variable) row.default = [`\`$${option.variable}\``, option.default].filter(Boolean).join(", or else ");
  if (!option.negation) return [row];
  return [row, { label: negatedFlagOf(key), description: option.negation, section: option.section }];
}
