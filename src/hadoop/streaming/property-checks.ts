// No property is silently misread: each is honoured, known to have no effect, or the user's own.

import type { Properties } from "../conf/properties.ts";
import { CURRENT_NAMES } from "../conf/renamed-properties.ts";
import { unsupported } from "../../model/errors.ts";
import { nearest } from "../../util/text.ts";
import { expandBraces } from "../../storage/globs.ts";
import { HONOURED, NOT_PROVIDED, REFUSED, WITHOUT_EFFECT, type PropertyTable } from "./property-catalogue.ts";

type Standing = "honoured" | "refused" | "notProvided" | "withoutEffect";

interface Rule {
  pattern: string;
  standing: Standing;
  note: string;
}

/** Short names are near each other by chance. */
const MIN_GUESSED_LENGTH = 12;
const HADOOPS_OWN = /^(mapreduce|mapred|stream)\./;
/** What a property that is not provided may be set to without asking for anything. */
const OFF = /^(|false|0|-1)$/i;

const rulesOf = (standing: Standing, table: PropertyTable): Rule[] =>
  Object.entries(table).flatMap(([names, note]) =>
    expandBraces(names).map((pattern) => ({ pattern: CURRENT_NAMES.get(pattern) ?? pattern, standing, note })),
  );

const RULES = [
  ...Object.values(HONOURED).flatMap((table) => rulesOf("honoured", table)),
  ...rulesOf("refused", REFUSED),
  ...rulesOf("notProvided", NOT_PROVIDED),
  ...rulesOf("withoutEffect", WITHOUT_EFFECT),
];

/** A name that is listed in full wins over a pattern. */
export function ruleFor(name: string): Rule | undefined {
  return (
    RULES.find(({ pattern }) => pattern === name) ??
    RULES.find(({ pattern }) => pattern.includes("*") && matcherOf(pattern).test(name))
  );
}

const matcherOf = (pattern: string) => new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "s");

export function checkProperties(properties: Properties, warn: (text: string) => void): void {
  for (const name of properties.names()) {
    const [rule, isSite] = [ruleFor(name), properties.isFromSite(name)];
    const isOn = !OFF.test(properties.written(name)!.trim());
    if (rule?.standing === "refused" && isOn) throw unsupported(`${name}, which names a Java class`, rule.note);
    if (rule?.standing === "notProvided" && isOn && !isSite)
      warn(`The property ${name} has no effect on Howdah. ${rule.note}`);
    // A slip may fall under a pattern such as fs.*, which says nothing about it.
    if (rule && (rule.pattern === name || rule.standing !== "withoutEffect")) continue;
    const guess = guessFor(name, isSite || rule !== undefined);
    if (guess) warn(`The property ${name} has no effect on Howdah. Did you mean ${guess}?`);
    else if (!rule && !isSite && HADOOPS_OWN.test(name))
      warn(`Howdah does not know the property ${name}. It is only passed to the programs.`);
  }
}

/** Hadoop has a thousand names, some much alike. So where the name may well be one of them, only one slip counts. */
function guessFor(name: string, mayBeHadoops: boolean): string | undefined {
  const known = RULES.filter(
    ({ pattern, standing }) => !pattern.includes("*") && (!mayBeHadoops || standing === "honoured"),
  );
  const names = [...known.map(({ pattern }) => pattern), ...CURRENT_NAMES.keys()];
  if (mayBeHadoops) return names.find((other) => isOneSlipFrom(name.toLowerCase(), other.toLowerCase()));
  if (name.length < MIN_GUESSED_LENGTH) return undefined;
  // Half of an old name and half of a new one, as in mapreduce.reduce.tasks.
  const crossed = name.replace(/^mapred(uce)?\./, (_, isNew) => (isNew ? "mapred." : "mapreduce."));
  return names.includes(crossed) ? crossed : nearest(name, names);
}

/** A letter that is missing, extra, wrong, or swapped with the next. */
function isOneSlipFrom(a: string, b: string): boolean {
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  const [restA, restB] = [a.slice(same), b.slice(same)];
  const swapped = restA.charAt(1) + restA.charAt(0) + restA.slice(2);
  return (
    restA.slice(1) === restB.slice(1) || restA.slice(1) === restB || restA === restB.slice(1) || swapped === restB
  );
}
