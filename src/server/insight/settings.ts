// A spec as a list that people may read.

import { withoutSecrets } from "../../model/access.ts";
import { countTasks } from "../../model/indexes.ts";
import type { Setting } from "../../protocol/insight.ts";
import { isSecretPath } from "../../model/secrets/job-secrets.ts";
import { redactorOf } from "../../model/secrets/redactor.ts";
import { isSecretName, MASK, redactCommand } from "../../model/secrets/recognition.ts";
import type { JobSpec } from "../../model/spec.ts";
import { plural, shellQuoted } from "../../util/text.ts";

const MAX_VALUE_CHARACTERS = 2000;
const MAX_LISTED = 200;
const MAX_SCANNED_CHARACTERS = 1_000_000;

/** By a spec's fields. Those that are not named here are about the shuffle and the like. */
const GROUPS: Record<string, RegExp> = {
  Program: /^(kind|command|script|mapper|combiner|reducer|indexes|items|submitDirectory|sandbox)$/,
  "Input and output": /^(inputs?|limit|output|result|intermediate|stores)$/,
  Files: /^files$/,
  Scheduling: /^(queue|priority|resources|acls|after|retries|tactics|maxRunning|\w+Ms)$/,
  Tuning: /./,
};
/** They are shown elsewhere, or mean nothing to people. */
const LEFT_OUT =
  /^(name|user|steps|landmarks|umask|taskVariables|showStderr|environment|isIntermediate|intermediateId|rerunOf|replaces|partialOutputOf|namedAfter|neededOutputs|pipelineInputs)$/;
/** A command gets its submitter's whole environment, of which nobody chose to show anything. */
const HARMLESS =
  /^(PATH|HOME|USER|SHELL|LANG|LC_\w+|TZ|TMPDIR|PYTHONPATH|VIRTUAL_ENV|CONDA_PREFIX|\w+_NUM_THREADS)$/;

type Scrub = (text: string) => string;
type Pair = [name: string, value: string | null];

/** A job's environment is its owner's alone. */
export function settingsOf(whole: JobSpec, isForOwner: boolean): Setting[] {
  const spec = withoutSecrets(whole);
  const redactor = redactorOf(whole);
  let budget = MAX_SCANNED_CHARACTERS;
  // Each text is searched once for each secret. What there is no time to search is hidden.
  const scrub = (text: string) => {
    const start = text.slice(0, 10 * MAX_VALUE_CHARACTERS);
    budget -= start.length + 100;
    return budget < 0 ? MASK : redactor.text(start, "command");
  };
  const inGroup =
    (group: string) =>
    ([name, value]: Pair): Setting => ({ group, name, value: value === null ? null : shorten(scrub(value)) });
  const groupOf = (field: string) => Object.keys(GROUPS).find((group) => GROUPS[group]!.test(field));
  const fields = Object.entries({ ...spec, ...summariesOf(spec) }).filter(([field]) => !LEFT_OUT.test(field));
  const variables = Object.entries(isForOwner ? spec.environment : {})
    .toSorted(([a], [b]) => a.localeCompare(b))
    .map(([name, value]): Pair => [
      name,
      isSecretName(name) || (spec.kind === "command" && !HARMLESS.test(name)) ? null : value,
    ]);
  return [
    ...Object.keys(GROUPS).flatMap((group) =>
      fields
        .filter(([field]) => groupOf(field) === group)
        .flatMap(([field, value]) => flatten(field, value, isForOwner, scrub))
        .map(inGroup(group)),
    ),
    ...variables.map(inGroup("Environment")),
  ];
}

function summariesOf(spec: JobSpec): object {
  if (spec.kind !== "command") return {};
  return {
    indexes: spec.indexes && plural(countTasks(spec.indexes), "task"),
    items: spec.items && plural(spec.items.length, "item"),
  };
}

function flatten(path: string, value: unknown, isForOwner: boolean, scrub: Scrub): Pair[] {
  if (value === null || value === undefined || (path.endsWith(".environment") && !isForOwner)) return [];
  if (isSecretPath(path)) return [[path, null]];
  if (typeof value !== "object")
    return [[path, typeof value === "string" ? legible(value) : JSON.stringify(value)]];
  if (Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === "string"))
    return [
      [
        path,
        path.endsWith("command")
          ? redactCommand(value.slice(0, MAX_VALUE_CHARACTERS))
              .map((word) => quoted(scrub(word)))
              .join(" ")
          : value.join("\n"),
      ],
    ];
  const entries = Object.entries(value);
  const more: Pair[] = entries.length > MAX_LISTED ? [[path, `and ${entries.length - MAX_LISTED} more`]] : [];
  return [
    ...entries
      .slice(0, MAX_LISTED)
      .flatMap(([name, inner]) => flatten(`${path}.${name}`, inner, isForOwner, scrub)),
    ...more,
  ];
}

const quoted = (word: string) =>
  /^[\w./:=@%+,-]*$/.test(word.replaceAll(MASK, "")) && word !== "" ? word : shellQuoted(word);
/** A separator such as a tab would not be seen. */
const legible = (text: string) => (text.trim() === "" ? JSON.stringify(text) : text);
const shorten = (text: string) =>
  text.length > MAX_VALUE_CHARACTERS ? `${text.slice(0, MAX_VALUE_CHARACTERS)}…` : text;
