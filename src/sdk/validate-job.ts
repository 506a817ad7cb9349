// Checks a job's definition before anything is started. Types alone are not enough, because a job may be plain
// JavaScript.

import { badJobError, badOptionError } from "../model/errors.ts";
import { isArrayIndexName } from "../model/columns/infer-columns.ts";
import { MAX_CONCURRENCY, MAX_REDUCES } from "../model/limits.ts";
import { assertDefined } from "../util/assert.ts";
import { quoteExcerpt, formatCount, findClosestMatch } from "../util/text.ts";
import { lines } from "./formats.ts";
import type { Format } from "../formats/descriptor/format.ts";
import type { UntypedJobDefinition, UntypedInputSource, Job } from "./job.ts";
import { FORMAT_TRAITS, formatTraitsOf, type FormatTraits } from "../formats/descriptor/format-traits.ts";
import { parseColumns } from "../formats/descriptor/parse-columns.ts";
import { convertParameter, parameterRegistry } from "./parameters.ts";

/** A test of an option's value, and the words that complete "It must be …" when the test fails. */
type ValidationRule = [expected: string, isValid: (value: unknown) => boolean];

const passes = ([, isValid]: ValidationRule, value: unknown) => isValid(value);

const wholeNumber = (least: number, most: number): ValidationRule => [
  `a whole number from ${least} to ${formatCount(most)}`,
  (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most,
];
const oneOf = (...choices: unknown[]): ValidationRule => [
  choices.map((each) => JSON.stringify(each)).join(" or "),
  (value) => choices.includes(value),
];
const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;
const functionKindOf = (value: unknown) => (typeof value === "function" ? value.constructor.name : "");
const FUNCTION: ValidationRule = [
  "a function, and not a generator",
  (value) => /^(Async)?Function$/.test(functionKindOf(value)),
];
const SYNC_FUNCTION: ValidationRule = [
  "a function that is not async",
  (value) => functionKindOf(value) === "Function",
];
const FORMAT: ValidationRule = [
  "a format, such as lines() or csv()",
  (value) => isObject(value) && isObject(value.options) && Object.hasOwn(FORMAT_TRAITS, String(value.kind)),
];

const JOB_RULES: Record<keyof UntypedJobDefinition, ValidationRule> = {
  name: ["a string", (value) => typeof value === "string"],
  input: FORMAT,
  map: FUNCTION,
  inputs: [
    "an object of from(FORMAT, MAP) by name",
    (value) =>
      isObject(value) &&
      Object.keys(value).length > 0 &&
      Object.values(value).every(
        (each) => isObject(each) && passes(FORMAT, each.input) && passes(FUNCTION, each.map),
      ),
  ],
  combine: SYNC_FUNCTION,
  reduce: FUNCTION,
  output: [
    "a format that can be written",
    (value) => passes(FORMAT, value) && formatTraitsOf(value as Format<unknown>).partSuffix !== null,
  ],
  setup: FUNCTION,
  flushMap: FUNCTION,
  flushReduce: FUNCTION,
  teardown: FUNCTION,
  groupBy: wholeNumber(1, 1000),
  partition: SYNC_FUNCTION,
  order: oneOf("total"),
  reducers: wholeNumber(0, MAX_REDUCES),
  concurrency: wholeNumber(1, MAX_CONCURRENCY),
  maxBadRecords: wholeNumber(0, Number.MAX_SAFE_INTEGER),
  files: ["a list of paths", (value) => Array.isArray(value) && value.every((each) => typeof each === "string")],
};

const formatRulesFor = ({ codecs }: FormatTraits): Record<string, ValidationRule> => ({
  encoding: ["the name of an encoding, such as windows-1252", isEncoding],
  compress: oneOf(...codecs),
  partitionBy: [
    "a list of different column names",
    (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      new Set(value).size === value.length &&
      value.every((name) => typeof name === "string" && name !== ""),
  ],
  delimiter: [
    "one character, and no quote or line break",
    (value) => typeof value === "string" && /^[^"\r\n\u0080-\uffff]$/.test(value),
  ],
  header: oneOf(true, false),
  skipRows: wholeNumber(0, 100),
  decimal: oneOf(".", ","),
  escapeFormulas: oneOf(true, false),
  dateOrder: oneOf("dmy", "mdy", "ymd"),
  quotes: oneOf(true, false),
  escape: oneOf('"', "\\"),
  columns: ["names with their types", (value) => parseColumns(value).length > 0],
});

export function validateJobDefinition(job: Job): UntypedJobDefinition {
  if (job?.kind !== "job" || !isObject(job.definition))
    throw badJobError("There is no job here.", "Write `export default defineJob({ … })`, or use definePipeline.");
  const { definition } = job;
  checkFields(definition, JOB_RULES, "The job");
  const { map, input, inputs, partition, order, output, reducers } = definition;
  if (inputs ? (map ?? input) : !map)
    throw badJobError(
      inputs ? "The job has `inputs`, and also `input` or `map`." : "The job has no `map`.",
      "Give it either `map`, or `inputs` that each have one.",
    );
  if (partition && order)
    throw badJobError("The job has both `partition` and `order`.", "A total order chooses the partitions itself.");
  checkReducers(definition, reducers);
  for (const format of [...inputSourcesOf(definition).map(([, source]) => source.input), output ?? lines()])
    checkFormat(format);
  return definition;
}

function checkFormat({ kind, options }: Format<unknown>): void {
  const traits = FORMAT_TRAITS[kind];
  checkFields(options, formatRulesFor(traits), `${kind}()`);
  const { columns, partitionBy, header } = options;
  if (traits.columns === "none" && (columns ?? partitionBy))
    throw badJobError(`${kind}() has no columns.`, "Use jsonLines(), csv(), tsv() or parquet() for rows.");
  if (!columns) return;
  const names = Object.keys(columns);
  const unknown = partitionBy?.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw badJobError(
      `${kind}() is partitioned by ${quoteExcerpt(unknown)}, which is not one of its columns.`,
      "Add it to `columns`.",
    );
  if (partitionBy?.length === names.length)
    throw badJobError(`${kind}() is partitioned by all of its columns.`, "Leave at least one for the files.");
  if (header === false && names.some(isArrayIndexName) && !names.every(isArrayIndexName))
    throw badJobError(
      `${kind}() takes its columns in order, but JavaScript puts a name such as ${names[0]} before the others.`,
      "Give that column a name that is not a number.",
    );
}

export function checkReducers(definition: UntypedJobDefinition, reducers: number | undefined): void {
  if (reducers === 0 && needsReducers(definition))
    throw badJobError(
      "The job needs reducers, and is given none.",
      "Give it one or more, or leave their number to Howdah.",
    );
}

export const needsReducers = ({
  reduce,
  combine,
  flushReduce,
  partition,
  order,
  groupBy,
}: UntypedJobDefinition): boolean =>
  (reduce ?? combine ?? flushReduce ?? partition ?? order ?? groupBy) !== undefined;

/** A job's inputs with their names. A job that has `input` and `map` has one input, whose name is empty. */
export function inputSourcesOf({
  inputs,
  input = lines(),
  map,
}: UntypedJobDefinition): [name: string, UntypedInputSource][] {
  if (inputs) return Object.entries(inputs);
  return [["", { input, map: assertDefined(map, "a valid job has `map` or `inputs`") }]];
}

/** Checks `given` against the declared parameters. The job's modules declare them, and so must be loaded first. */
export function checkParameters(given: Record<string, string | number | boolean>): void {
  const { declared } = parameterRegistry();
  for (const [name, value] of Object.entries(given)) {
    const defaultValue = declared.get(name);
    if (defaultValue === undefined) {
      const known =
        declared.size > 0 ? `It has: ${[...declared.keys()].join(", ")}.` : "It declares none with parameter().";
      throw badOptionError(`The job has no parameter ${quoteExcerpt(name)}.`, known);
    }
    if (convertParameter(value, defaultValue) === undefined)
      throw badOptionError(
        `The parameter ${name} is ${quoteExcerpt(String(value))}.`,
        `It must be a ${typeof defaultValue}, as its default ${defaultValue} is.`,
      );
  }
}

function checkFields(fields: object, rules: Record<string, ValidationRule>, owner: string): void {
  for (const [name, value] of Object.entries(fields)) {
    if (!Object.hasOwn(rules, name)) {
      const guess = findClosestMatch(name, Object.keys(rules));
      throw badJobError(
        `${owner} has no option ${quoteExcerpt(name)}.`,
        guess ? `Did you mean ${guess}?` : `There are: ${Object.keys(rules).join(", ")}.`,
      );
    }
    const [expected, isValid] = rules[name]!;
    if (value !== undefined && !isValid(value))
      throw badJobError(`${owner} cannot have that as its \`${name}\`.`, `It must be ${expected}.`);
  }
}

function isEncoding(name: unknown): boolean {
  try {
    return Boolean(new TextDecoder(name as string));
  } catch {
    return false;
  }
}
