import { basename, dirname } from "node:path";
import { resolveLocationPattern, resolveDestination } from "../locations.ts";
import { resolveShippedFiles, toShippedFileLists } from "../shipped-files.ts";
import { resolveCommonOptions } from "./common-options.ts";
import { validateJobDefinition, checkReducers, needsReducers, inputSourcesOf } from "../../sdk/validate-job.ts";
import type { Job } from "../../sdk/job.ts";
import { badOptionError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { DEFAULT_SCHEDULING_OPTIONS, type TypeScriptSpec } from "../../model/spec.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { LoadedScript, TypeScriptJobOptions } from "./typescript-options.ts";

/** The sort buffer is smaller than a streaming job's, because the job's own objects live in the same process. */
const SORT_BUFFER_BYTES = 64 * MiB;

export const defaultJobName = (source: string): string => basename(source).replace(/\.[cm]?[jt]sx?$/, "");

export async function buildTypeScriptSpec(
  job: Job,
  script: LoadedScript,
  options: TypeScriptJobOptions & { directory: string },
): Promise<TypeScriptSpec> {
  const definition = validateJobDefinition(job);
  const { directory, retries = 3, timeoutMs = 600_000, onWarning = () => {} } = options;
  const reducers = options.reducers ?? definition.reducers;
  checkReducers(definition, reducers);
  const output = resolveDestination(options, directory);
  if (!output && definition.output?.kind === "parquet")
    throw badOptionError("Parquet cannot be written to stdout.", "Give the job an --output folder.");
  if (!output && definition.output?.options.partitionBy)
    throw badOptionError(
      "An output with partitionBy cannot be written to stdout.",
      "Give the job an --output folder.",
    );

  const optionFiles = await resolveShippedFiles(toShippedFileLists(options), directory, onWarning);
  const definitionFiles = await resolveShippedFiles(
    toShippedFileLists({ files: definition.files }),
    dirname(script.source),
    onWarning,
  );
  // If two files have the same name, the later file is shipped.
  const filesByName = new Map(
    [...definitionFiles, ...optionFiles, script.shipped].map((file) => [file.name, file]),
  );
  const retryPolicy = { maxAttempts: 1 + retries, toleratedFailurePercent: 0 };
  return {
    kind: "typescript",
    name: options.name ?? definition.name ?? defaultJobName(script.source),
    ...resolveCommonOptions(options),
    submitDirectory: directory,
    files: [...filesByName.values()],
    landmarks: [],
    environment: options.environment ?? {},
    taskVariables: { HOWDAH_JOB_ID: "jobId", HOWDAH_TASK_INDEX: "index", HOWDAH_OUTPUT_DIR: "outputDirectory" },
    silenceTimeoutMs: timeoutMs || null,
    showStderr: true,
    script: { source: script.source, step: null, parameters: script.parameters },
    inputs: resolveNamedInputs(
      inputSourcesOf(definition).map(([name]) => name),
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
    retries: { map: retryPolicy, reduce: retryPolicy },
    tactics: DEFAULT_SCHEDULING_OPTIONS,
    maxUserCounters: 120,
  };
}

/** Returns the patterns of each input in `names`. In a list, `NAME=PATH` is for the input of that name. */
export function resolveNamedInputs(
  names: string[],
  given: TypeScriptJobOptions["input"] = [],
  directory: string,
): Record<string, string[]> {
  const parseNamedInput = (item: string): [string, string] => {
    const name = item.split("=", 1)[0]!;
    return name !== "" && names.includes(name) && item.includes("=")
      ? [name, item.slice(name.length + 1)]
      : ["", item];
  };
  const pairs =
    typeof given === "string" || Array.isArray(given)
      ? [given].flat().map(parseNamedInput)
      : Object.entries(given).flatMap(([name, paths]) =>
          [paths].flat().map((path): [string, string] => [name, path]),
        );
  const remedy =
    names.length === 0
      ? "Leave --input out."
      : `Give it ${names.map((name) => `--input ${name && `${name}=`}PATH`).join(" ")}.`;
  const unknownInput = pairs.find(([name]) => !names.includes(name));
  if (unknownInput)
    throw badOptionError(`The job has no input that ${quoteExcerpt(unknownInput[1])} is for.`, remedy);
  const inputs = names.map((name): [string, string[]] => [
    name,
    pairs.flatMap(([own, path]) => (own === name ? resolveLocationPattern(path, directory) : [])),
  ]);
  const missingInput = inputs.find(([, patterns]) => patterns.length === 0);
  if (missingInput)
    throw badOptionError(`The job needs an input${missingInput[0] && ` named ${missingInput[0]}`}.`, remedy);
  return Object.fromEntries(inputs);
}
