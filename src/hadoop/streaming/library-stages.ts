// The classes of Hadoop's library that can be a job's mapper, combiner or reducer.

import { badOptionError } from "../../model/errors.ts";
import { countCaptureGroups, translateJavaPattern } from "./java-pattern.ts";
import { MAX_FIELD_NUMBER } from "../../model/limits.ts";
import type { FieldRange, FieldSelectionStage, LibraryMapper } from "../../model/record-formats.ts";
import type { MapReduceSpec } from "../../model/spec.ts";
import { quoteExcerpt, formatCount, formatPlural } from "../../util/text.ts";
import type { TranslationContext } from "./translation-context.ts";

/** `isText` says whether the input format is TextInputFormat, whose keys mappers may ignore. */
export type StageFactory<Stage> = (context: TranslationContext, isText: boolean) => Stage;

const fieldSelectionReducer = (context: TranslationContext) =>
  translateFieldSelection(context, "reduce", "keySeparatorAndValue");

export const MAPPER_CLASSES: Record<string, StageFactory<MapReduceSpec["mapper"]>> = {
  IdentityMapper: () => ({ kind: "identity" }),
  InverseMapper: () => ({ kind: "inverse" }),
  TokenCountMapper: () => ({ kind: "tokens" }),
  RegexMapper: translateRegexMapper,
  FieldSelectionMapReduce: (context, isText) =>
    translateFieldSelection(context, "map", isText ? "value" : "keyAndValue"),
};

export const COMBINER_CLASSES: Record<string, StageFactory<MapReduceSpec["combiner"]>> = {
  IdentityReducer: () => null,
  LongSumReducer: () => ({ kind: "longSum" }),
  FieldSelectionMapReduce: fieldSelectionReducer,
  ValueAggregatorCombiner() {
    throw badOptionError(
      "ValueAggregatorCombiner works only before ValueAggregatorReducer.",
      "Use -reducer aggregate.",
    );
  },
};

export const REDUCER_CLASSES: Record<string, StageFactory<MapReduceSpec["reducer"]>> = {
  IdentityReducer: () => ({ kind: "identity" }),
  LongSumReducer: () => ({ kind: "longSum" }),
  FieldSelectionMapReduce: fieldSelectionReducer,
  ValueAggregatorReducer: () => ({ kind: "aggregate" }),
};

function translateRegexMapper({ properties }: TranslationContext): LibraryMapper {
  const property = "mapreduce.mapper.regex";
  const groupProperty = "mapreduce.mapper.regexmapper..group"; // Hadoop's own name has the two dots.
  const text = properties.getString(property);
  if (text === undefined) throw badOptionError("RegexMapper has no pattern.", `Add -D ${property}=PATTERN.`);
  const pattern = translateJavaPattern(text, property);
  const group = properties.getInteger(groupProperty, 0) ?? 0;
  if (group <= countCaptureGroups(pattern)) return { kind: "matches", pattern, group };
  throw badOptionError(
    `${groupProperty} is ${group}, and the pattern has ${formatPlural(countCaptureGroups(pattern), "group")}.`,
    "Groups count from 1, and 0 is the whole match.",
  );
}

function translateFieldSelection(
  { properties, warn }: TranslationContext,
  side: "map" | "reduce",
  source: FieldSelectionStage["source"],
): FieldSelectionStage {
  const separatorProperty = "mapreduce.fieldsel.data.field.separator";
  const separator = properties.getString(separatorProperty) ?? "\t";
  if (/[.$|()[{^?*+\\]/.test(separator)) {
    const difference = `${separatorProperty} is ${quoteExcerpt(separator)}, which Hadoop takes as a pattern`;
    // A single character such as | is useless as a pattern, so the user must mean that character.
    if (separator.length === 1) warn(`${difference}. Howdah takes it as that character.`);
    else
      throw badOptionError(
        `${difference}.`,
        "Give the separator itself, with no escapes, or use a program such as awk.",
      );
  }

  const property = `mapreduce.fieldsel.${side}.output.key.value.fields.spec`;
  const text = properties.getString(property)?.trim() ?? "";
  const [keyList = "", valueList = "", ...more] = text.split(":");
  const key = parseFields(keyList);
  const value = parseFields(valueList);
  if (!key || !value || more.length > 0) {
    throw badOptionError(
      `${property} is ${quoteExcerpt(text)}.`,
      `Write KEY_FIELDS:VALUE_FIELDS, as in 4,0-2:5,7-. Fields count from 0, up to ${formatCount(MAX_FIELD_NUMBER)}.`,
    );
  }
  if (key.restFrom !== null)
    warn(`As in Hadoop, an open range among the key's fields in ${property} selects nothing.`);
  if (text === "") warn(`As in Hadoop, FieldSelectionMapReduce selects no fields without ${property}.`);
  return { kind: "fields", separator, source, key: key.ranges, value: value.ranges, restFrom: value.restFrom };
}

/** Parses a list such as `4,0-2,7-`, in which `7-` gives `restFrom`. Returns null if the list is malformed. */
function parseFields(list: string): { ranges: FieldRange[]; restFrom: number | null } | null {
  const ranges: FieldRange[] = [];
  let restFrom = null;
  for (const item of list.split(",").filter((each) => each !== "")) {
    const [, start, dash, end] = /^\s*(?=\S)(\d*)(-?)(\d*)\s*$/.exec(item) ?? [];
    const first = Number(start);
    const last = Number(end || start);
    // A malformed item gives NaN, which fails this test too.
    if (!(Math.max(first, last) <= MAX_FIELD_NUMBER)) return null;
    if (dash && !end) restFrom = first;
    else if (first <= last) ranges.push([first, last]);
  }
  return { ranges, restFrom };
}
