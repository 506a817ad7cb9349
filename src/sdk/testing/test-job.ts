import { resolve } from "node:path";
import { badOptionError } from "../../model/errors.ts";
import { MapRunner, reduceGroups, rejectRecord, runWithSetupAndTeardown } from "../runtime/invoke-job.ts";
import { BadRecord } from "../../values/bad-record.ts";
import { validateJobDefinition, checkParameters, needsReducers, inputSourcesOf } from "../validate-job.ts";
import { lines } from "../formats.ts";
import type { Context, Job } from "../job.ts";
import { MemoryShuffle } from "./memory-shuffle.ts";
import { createOutputValidator } from "./output-validator.ts";
import { parameterRegistry } from "../parameters.ts";
import { EmitGuard, type EmitSink } from "../runtime/emit-guard.ts";
import { copyForOutput } from "../../values/deep-copy.ts";

export interface TestOptions {
  params?: Record<string, string | number | boolean>;
  /** The path of each side file, by its name. By default a side file is looked for in the current folder. */
  files?: Record<string, string>;
}

export interface TestResult<Out> {
  /**
   * The output records, in the order in which a single reducer writes them. `emit(key, value)` gives `[key, value]`.
   */
  output: Out[];
  counters: Record<string, number>;
  /** The records that `map` rejected. */
  rejected: { record: unknown; reason: string }[];
}

/**
 * Runs a job in this process, on records that are already parsed. `records` is a list, or an object with a list for
 * each of the job's `inputs`. Keys and values are encoded and sorted as in a real run. An error from the job's
 * functions is rethrown unchanged.
 */
export async function testJob<In, Out>(
  job: Job<In, Out>,
  records: readonly NoInfer<In>[] | Record<string, readonly unknown[]>,
  { params = {}, files = {} }: TestOptions = {},
): Promise<TestResult<Out>> {
  const definition = validateJobDefinition(job);
  const result: TestResult<Out> = { output: [], counters: {}, rejected: [] };
  const check = createOutputValidator(definition.output ?? lines());
  const output: EmitSink = {
    copy: copyForOutput,
    write(keyOrRecord, value, isPair) {
      check.write(keyOrRecord, value, isPair);
      result.output.push(copyForOutput(isPair ? [keyOrRecord, value] : keyOrRecord) as Out);
    },
  };
  const runTask = (kind: "map" | "reduce", work: (context: Context, emitGuard: EmitGuard) => Promise<void>) => {
    const context: Context = {
      task: { kind, index: 0 },
      inputPath: "",
      count(name, amount = 1) {
        result.counters[name] = (result.counters[name] ?? 0) + amount;
      },
      file: (name) => resolve(files[name] ?? name),
      reject: rejectRecord,
    };
    const emitGuard = new EmitGuard(process.getActiveResourcesInfo());
    const unguarded = async (_name: string, call: () => unknown) => {
      await call();
    };
    return emitGuard.watch(() =>
      runWithSetupAndTeardown(definition, context, unguarded, () => work(context, emitGuard)),
    );
  };

  checkParameters(params);
  parameterRegistry().values = params;
  try {
    const shuffle = needsReducers(definition) || definition.reducers ? new MemoryShuffle(definition) : null;
    await runTask("map", async (context, emitGuard) => {
      const sink = shuffle ?? output;
      const mapRunner = new MapRunner(definition, emitGuard, sink);
      for (const [name, { map }] of inputSourcesOf(definition)) {
        const inputRecords = [...getInputRecords(name, records)];
        const onError = async (error: unknown, index: number) => {
          if (!(error instanceof BadRecord)) throw error;
          result.rejected.push({ record: inputRecords[index], reason: error.message });
        };
        await mapRunner.map(map, { records: inputRecords, hasBad: false, context, onError });
      }
      await mapRunner.finish();
      await emitGuard.run("flushMap", sink, (emit) => definition.flushMap?.(emit, context));
    });
    if (shuffle)
      await runTask("reduce", async (context, emitGuard) => {
        const reduceOptions = {
          emitGuard,
          sink: output,
          context,
          wrapError: (error: unknown) => error,
          betweenGroups: () => undefined,
        };
        await reduceGroups(definition, shuffle.groups(), reduceOptions);
        await emitGuard.run("flushReduce", output, (emit) => definition.flushReduce?.(emit, context));
      });
    check.finish();
    return result;
  } finally {
    parameterRegistry().values = {};
  }
}

function getInputRecords(
  name: string,
  records: readonly unknown[] | Record<string, readonly unknown[]>,
): readonly unknown[] {
  const inputRecords: unknown = name === "" ? records : (records as Record<string, unknown>)[name];
  if (Array.isArray(inputRecords)) return inputRecords;
  throw badOptionError(
    `There are no records for the job's input${name && ` ${name}`}.`,
    name ? "Give an object with a list for each input." : "Give a list.",
  );
}
