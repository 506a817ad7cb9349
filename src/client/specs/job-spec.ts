import { basename, dirname } from "node:path";
import { absolutePattern, destinationOf } from "../locations.ts";
import { resolveShipments, shipmentsOf } from "../shipped-files.ts";
import { termsOf } from "./submit-options.ts";
import { checkedDefinition, checkReducers, needsReducers, sourcesOf } from "../../sdk/checks.ts";
import type { Job } from "../../sdk/job.ts";
import { badOption } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { USUAL_TACTICS, type TypeScriptSpec } from "../../model/spec.ts";
import { excerpt } from "../../util/text.ts";
import type { LoadedScript, TypeScriptJobOptions } from "./options.ts";

/** The job's own objects share the runner with it, so it is smaller than a streaming job's. */
const SORT_BUFFER_BYTES = 64 * MiB;

export const nameOf = (source: string): string => basename(source).replace(/\.[cm]?[jt]sx?$/, "");

export async function jobSpecOf(
  job: Job,
  script: LoadedScript,
  options: TypeScriptJobOptions & { directory: string },
): Promise<TypeScriptSpec> {
  const definition = checkedDefinition(job);
  const { directory, retries = 3, timeoutMs = 600_000, onWarning = () => {} } = options;
  const reducers = options.reducers ?? definition.reducers;
  checkReducers(definition, reducers);
  const output = destinationOf(options, directory);
  if (!output && definition.output?.kind === "parquet")
    throw badOption("Parquet cannot be written to stdout.", "Give the job an --output folder.");
  if (!output && definition.output?.options.partitionBy)
    throw badOption("An output with partitionBy cannot be written to stdout.", "Give the job an --output folder.");

  const given = await resolveShipments(shipmentsOf(options), directory, onWarning);
  const own = await resolveShipments(shipmentsOf({ files: definition.files }), dirname(script.source), onWarning);
  const policy = { maxAttempts: 1 + retries, toleratedFailurePercent: 0 };
  return {
    kind: "typescript",
    name: options.name ?? definition.name ?? nameOf(script.source),
    ...termsOf(options),
    submitDirectory: directory,
    files: [...new Map([...own, ...given, script.shipped].map((file) => [file.name, file])).values()],
    landmarks: [],
    environment: options.environment ?? {},
    taskVariables: { HOWDAH_JOB_ID: "jobId", HOWDAH_TASK_INDEX: "index", HOWDAH_OUTPUT_DIR: "outputDirectory" },
    silenceTimeoutMs: timeoutMs || null,
    showStderr: true,
    script: { source: script.source, step: null, parameters: script.parameters },
    inputs: inputsFor(
      sourcesOf(definition).map(([name]) => name),
      options.input,
      directory,
    ),
    limit: options.limit ?? null,
    splitBytes: options.splitBytes ?? null,
    reduces: reducers ?? (needsReducers(definition) ? null : 0),
    maxBadRecords: options.maxBadRecords ?? definition.maxBadRecords ?? 0,
    output,
    isIntermediate: false,
    sortBufferBytes: SORT_BUFFER_BYTES,
    mergeFactor: 200,
    retries: { map: policy, reduce: policy },
    tactics: USUAL_TACTICS,
    maxUserCounters: 120,
  };
}

/** As patterns, for each of `names`. In a list, `NAME=PATH` is for the input of that name. */
export function inputsFor(
  names: string[],
  given: TypeScriptJobOptions["input"] = [],
  directory: string,
): Record<string, string[]> {
  const named = (item: string): [string, string] => {
    const name = item.split("=", 1)[0]!;
    return name !== "" && names.includes(name) && item.includes("=")
      ? [name, item.slice(name.length + 1)]
      : ["", item];
  };
  const pairs =
    typeof given === "string" || Array.isArray(given)
      ? [given].flat().map(named)
      : Object.entries(given).flatMap(([name, paths]) =>
          [paths].flat().map((path): [string, string] => [name, path]),
        );
  const remedy =
    names.length === 0
      ? "Leave --input out."
      : `Give it ${names.map((name) => `--input ${name && `${name}=`}PATH`).join(" ")}.`;
  const stray = pairs.find(([name]) => !names.includes(name));
  if (stray) throw badOption(`The job has no input that ${excerpt(stray[1])} is for.`, remedy);
  const inputs = names.map((name): [string, string[]] => [
    name,
    pairs.flatMap(([own, path]) => (own === name ? absolutePattern(path, directory) : [])),
  ]);
  const lacking = inputs.find(([, patterns]) => patterns.length === 0);
  if (lacking) throw badOption(`The job needs an input${lacking[0] && ` named ${lacking[0]}`}.`, remedy);
  return Object.fromEntries(inputs);
}
