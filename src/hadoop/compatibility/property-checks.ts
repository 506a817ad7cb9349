// Checks a job's properties against the catalogue, so that an unsupported or misspelt property is never silently
// ignored.

import type { HadoopProperties } from "../conf/properties.ts";
import { CURRENT_NAME_BY_DEPRECATED } from "../conf/deprecated-properties.ts";
import { NeedsJavaError } from "./needs-java.ts";
import { findClosestMatch } from "../../util/text.ts";
import { expandBraces } from "../../storage/listing/globs.ts";
import {
  SUPPORTED_PROPERTIES,
  UNSUPPORTED_PROPERTIES,
  REJECTED_PROPERTIES,
  IGNORED_PROPERTIES,
  type PropertyTable,
} from "./property-catalogue.ts";

type PropertySupport = "honoured" | "refused" | "notProvided" | "withoutEffect";

interface PropertyRule {
  pattern: string;
  support: PropertySupport;
  note: string;
}

/** Short names resemble each other by chance. */
const MIN_LENGTH_FOR_SUGGESTION = 12;
const HADOOP_PROPERTY_PREFIX = /^(mapreduce|mapred|stream)\./;
/** The values that leave a feature turned off, and so need no warning. */
const DISABLED_VALUE = /^(|false|0|-1)$/i;

const toRules = (support: PropertySupport, table: PropertyTable): PropertyRule[] =>
  Object.entries(table).flatMap(([names, note]) =>
    expandBraces(names).map((pattern) => ({
      pattern: CURRENT_NAME_BY_DEPRECATED.get(pattern) ?? pattern,
      support,
      note,
    })),
  );

const RULES = [
  ...Object.values(SUPPORTED_PROPERTIES).flatMap((table) => toRules("honoured", table)),
  ...toRules("refused", REJECTED_PROPERTIES),
  ...toRules("notProvided", UNSUPPORTED_PROPERTIES),
  ...toRules("withoutEffect", IGNORED_PROPERTIES),
];

/** A name that is listed in full wins over a pattern. */
export function findPropertyRule(name: string): PropertyRule | undefined {
  return (
    RULES.find(({ pattern }) => pattern === name) ??
    RULES.find(({ pattern }) => pattern.includes("*") && wildcardToRegExp(pattern).test(name))
  );
}

const wildcardToRegExp = (pattern: string) =>
  new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "s");

export function checkProperties(properties: HadoopProperties, warn: (text: string) => void): void {
  for (const name of properties.names()) {
    const rule = findPropertyRule(name);
    const isSite = properties.isFromSite(name);
    const isEnabled = !DISABLED_VALUE.test(properties.getRaw(name)?.trim() ?? "");
    if (rule?.support === "refused" && isEnabled) throw new NeedsJavaError(`the class in ${name}`, rule.note);
    if (rule?.support === "notProvided" && isEnabled && !isSite)
      warn(`The property ${name} has no effect on Howdah. ${rule.note}`);
    // A misspelt name may match an ignored pattern such as fs.*, so such a match does not end the check.
    if (rule && (rule.pattern === name || rule.support !== "withoutEffect")) continue;
    const suggestion = suggestPropertyName(name, isSite || rule !== undefined);
    if (suggestion) warn(`The property ${name} has no effect on Howdah. Did you mean ${suggestion}?`);
    else if (!rule && !isSite && HADOOP_PROPERTY_PREFIX.test(name))
      warn(`Howdah does not know the property ${name}. It is only passed to the programs.`);
  }
}

/**
 * Hadoop has about a thousand properties, and many have similar names. A name that may well be one of them therefore
 * gets a suggestion only if it is a single edit away from a supported name.
 */
function suggestPropertyName(name: string, mayBeHadoopProperty: boolean): string | undefined {
  const known = RULES.filter(
    ({ pattern, support }) => !pattern.includes("*") && (!mayBeHadoopProperty || support === "honoured"),
  );
  const names = [...known.map(({ pattern }) => pattern), ...CURRENT_NAME_BY_DEPRECATED.keys()];
  if (mayBeHadoopProperty) return names.find((other) => isOneEditFrom(name.toLowerCase(), other.toLowerCase()));
  if (name.length < MIN_LENGTH_FOR_SUGGESTION) return undefined;
  // A common mistake is to mix an old name with the new prefix, as in mapreduce.reduce.tasks.
  const swappedPrefixName = name.replace(/^mapred(uce)?\./, (_, isNew) => (isNew ? "mapred." : "mapreduce."));
  return names.includes(swappedPrefixName) ? swappedPrefixName : findClosestMatch(name, names);
}

/** An edit is a letter that is missing, extra, wrong, or swapped with the next. */
function isOneEditFrom(a: string, b: string): boolean {
  let commonPrefixLength = 0;
  while (commonPrefixLength < a.length && a[commonPrefixLength] === b[commonPrefixLength]) commonPrefixLength++;
  const restA = a.slice(commonPrefixLength);
  const restB = b.slice(commonPrefixLength);
  const swapped = restA.charAt(1) + restA.charAt(0) + restA.slice(2);
  return (
    restA.slice(1) === restB.slice(1) || restA.slice(1) === restB || restA === restB.slice(1) || swapped === restB
  );
}
