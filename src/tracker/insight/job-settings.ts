// Turns a job's spec into the list of settings that the web UI shows, with secrets redacted.

import { withoutStoreCredentials } from "../../model/store-access.ts";
import { countArrayTasks } from "../../model/array-indexes.ts";
import type { JobSetting } from "../../protocol/schemas/monitoring.ts";
import { isSecretPath } from "../../model/secrets/job-secrets.ts";
import { getRedactor } from "../../model/secrets/redactor.ts";
import { isSecretName, REDACTION_MASK, redactCommand } from "../../model/secrets/detection.ts";
import type { JobSpec } from "../../model/spec.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import { formatPlural, shellQuote } from "../../util/text.ts";

const MAX_VALUE_CHARACTERS = 2000;
const MAX_LISTED_ENTRIES = 200;
const MAX_SCANNED_CHARACTERS = 1_000_000;

/** The heading for each field of a spec. The first match counts. */
const FIELD_GROUPS: Record<string, RegExp> = {
  Program: /^(kind|command|script|mapper|combiner|reducer|indexes|items|submitDirectory|sandbox)$/,
  "Input and output": /^(inputs?|limit|output|result|intermediate|stores)$/,
  Files: /^files$/,
  Scheduling: /^(queue|priority|resources|acls|after|retries|tactics|maxRunning|\w+Ms)$/,
  Tuning: /./,
};
/** The fields that are shown elsewhere, or are internal. */
const OMITTED_FIELDS =
  /^(name|user|steps|landmarks|umask|taskVariables|showStderr|environment|isIntermediate|intermediateId|rerunOf|replaces|partialOutputOf|namedAfter|neededOutputs|pipelineInputs)$/;
/** A command inherits its submitter's whole environment, so only the values of these harmless variables are shown. */
const VISIBLE_VARIABLES =
  /^(PATH|HOME|USER|SHELL|LANG|LC_\w+|TZ|TMPDIR|PYTHONPATH|VIRTUAL_ENV|CONDA_PREFIX|\w+_NUM_THREADS)$/;

type Redact = (text: string) => string;
type NameValuePair = [name: string, value: string | null];

/**
 * Lists a job's settings for display. Only a job's owner is shown its environment. A null value stands for a hidden
 * one.
 */
export function listJobSettings(specWithSecrets: JobSpec, isForOwner: boolean): JobSetting[] {
  const spec = withoutStoreCredentials(specWithSecrets);
  const redactor = getRedactor(specWithSecrets);
  let budget = MAX_SCANNED_CHARACTERS;
  // Redaction scans each text once for each secret, so it has a budget. Text past the budget is masked whole.
  const redact = (text: string) => {
    const start = text.slice(0, 10 * MAX_VALUE_CHARACTERS);
    budget -= start.length + 100;
    return budget < 0 ? REDACTION_MASK : redactor.redactText(start, "command");
  };
  const inGroup =
    (group: string) =>
    ([name, value]: NameValuePair): JobSetting => ({
      group,
      name,
      value: value === null ? null : truncateValue(redact(value)),
    });
  const groupOf = (field: string) => Object.keys(FIELD_GROUPS).find((group) => FIELD_GROUPS[group]!.test(field));
  const fields = Object.entries({ ...spec, ...summarizeArrayFields(spec) }).filter(
    ([field]) => !OMITTED_FIELDS.test(field),
  );
  const variables = Object.entries(isForOwner ? spec.environment : {})
    .toSorted(([a], [b]) => a.localeCompare(b))
    .map(([name, value]): NameValuePair => [
      name,
      isSecretName(name) || (traitsOf(spec).inheritsEnvironment && !VISIBLE_VARIABLES.test(name)) ? null : value,
    ]);
  return [
    ...Object.keys(FIELD_GROUPS).flatMap((group) =>
      fields
        .filter(([field]) => groupOf(field) === group)
        .flatMap(([field, value]) => flatten(field, value, isForOwner, redact))
        .map(inGroup(group)),
    ),
    ...variables.map(inGroup("Environment")),
  ];
}

function summarizeArrayFields(spec: JobSpec): object {
  if (spec.kind !== "command") return {};
  return {
    indexes: spec.indexes && formatPlural(countArrayTasks(spec.indexes), "task"),
    items: spec.items && formatPlural(spec.items.length, "item"),
  };
}

function flatten(path: string, value: unknown, isForOwner: boolean, redact: Redact): NameValuePair[] {
  if (value === null || value === undefined || (path.endsWith(".environment") && !isForOwner)) return [];
  if (isSecretPath(path)) return [[path, null]];
  if (typeof value !== "object")
    return [[path, typeof value === "string" ? quoteIfBlank(value) : JSON.stringify(value)]];
  if (Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === "string"))
    return [[path, path.endsWith("command") ? formatCommand(value, redact) : value.join("\n")]];
  const entries = Object.entries(value);
  const more: NameValuePair[] =
    entries.length > MAX_LISTED_ENTRIES ? [[path, `and ${entries.length - MAX_LISTED_ENTRIES} more`]] : [];
  return [
    ...entries
      .slice(0, MAX_LISTED_ENTRIES)
      .flatMap(([name, inner]) => flatten(`${path}.${name}`, inner, isForOwner, redact)),
    ...more,
  ];
}

function formatCommand(words: string[], redact: Redact): string {
  const redacted = redactCommand(words.slice(0, MAX_VALUE_CHARACTERS));
  return redacted.map((word) => quoteIfNeeded(redact(word))).join(" ");
}

const quoteIfNeeded = (word: string) =>
  /^[\w./:=@%+,-]*$/.test(word.replaceAll(REDACTION_MASK, "")) && word !== "" ? word : shellQuote(word);
/** A blank value, such as a tab that separates fields, would otherwise be invisible. */
const quoteIfBlank = (text: string) => (text.trim() === "" ? JSON.stringify(text) : text);
const truncateValue = (text: string) =>
  text.length > MAX_VALUE_CHARACTERS ? `${text.slice(0, MAX_VALUE_CHARACTERS)}…` : text;
