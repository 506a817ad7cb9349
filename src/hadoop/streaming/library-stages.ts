// Hadoop's own classes, as mappers, combiners and reducers.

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
  const [property, groupProperty] = ["mapreduce.mapper.regex", "mapreduce.mapper.regexmapper..group"];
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
    // A lone mark such as | is no useful pattern, so it can only mean itself.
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
  const [key, value] = [keyList, valueList].map(parseFields);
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

/** Null if it is no list of fields. */
function parseFields(list: string): { ranges: FieldRange[]; restFrom: number | null } | null {
  const ranges: FieldRange[] = [];
  let restFrom = null;
  for (const item of list.split(",").filter((each) => each !== "")) {
    const [, start, dash, end] = /^\s*(?=\S)(\d*)(-?)(\d*)\s*$/.exec(item) ?? [];
    const [first, last] = [Number(start), Number(end || start)];
    if (!(Math.max(first, last) <= MAX_FIELD_NUMBER)) return null;
    if (dash && !end) restFrom = first;
    else if (first <= last) ranges.push([first, last]);
  }
  return { ranges, restFrom };
}
