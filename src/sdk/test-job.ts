import { resolve } from "node:path";
import { badOption } from "../model/errors.ts";
import { BadRecord, MapCaller, reduceAll, reject, withinTask } from "./calling.ts";
import { checkedDefinition, checkParameters, needsReducers, sourcesOf } from "./checks.ts";
import { lines } from "./formats.ts";
import type { Context, Job } from "./job.ts";
import { MemoryShuffle } from "./memory-shuffle.ts";
import { outputCheckFor } from "./output/output-check.ts";
import { registry } from "./parameters.ts";
import { TaskCalls, type Sink } from "./task-calls.ts";
import { copyForOutput } from "../values/copy.ts";

export interface TestOptions {
  params?: Record<string, string | number | boolean>;
  /** The path of each side file, by its name. By default it is looked for in the current folder. */
  files?: Record<string, string>;
}

export interface TestResult<Out> {
  /** In the order of one reducer. `emit(key, value)` gives `[key, value]`. */
  output: Out[];
  counters: Record<string, number>;
  /** Those that `map` rejected. */
  rejected: { record: unknown; reason: string }[];
}

/**
 * Runs a job in this process, on records that are already parsed: a list, or one for each of its `inputs`. Keys and
 * values are encoded and sorted as in a real run, and what the job's functions throw is thrown as it is.
 */
export async function testJob<In, Out>(
  job: Job<In, Out>,
  records: readonly NoInfer<In>[] | Record<string, readonly unknown[]>,
  { params = {}, files = {} }: TestOptions = {},
): Promise<TestResult<Out>> {
  const definition = checkedDefinition(job);
  const result: TestResult<Out> = { output: [], counters: {}, rejected: [] };
  const check = outputCheckFor(definition.output ?? lines());
  const output: Sink = {
    copy: copyForOutput,
    write(keyOrRecord, value, isPair) {
      check.write(keyOrRecord, value, isPair);
      result.output.push(copyForOutput(isPair ? [keyOrRecord, value] : keyOrRecord) as Out);
    },
  };
  const runTask = (kind: "map" | "reduce", work: (context: Context, calls: TaskCalls) => Promise<void>) => {
    const context: Context = {
      task: { kind, index: 0 },
      inputPath: "",
      count(name, amount = 1) {
        result.counters[name] = (result.counters[name] ?? 0) + amount;
      },
      file: (name) => resolve(files[name] ?? name),
      reject,
    };
    const calls = new TaskCalls(process.getActiveResourcesInfo());
    const unguarded = async (_name: string, call: () => unknown) => {
      await call();
    };
    return calls.watch(() => withinTask(definition, context, unguarded, () => work(context, calls)));
  };

  checkParameters(params);
  registry().values = params;
  try {
    const shuffle = needsReducers(definition) || definition.reducers ? new MemoryShuffle(definition) : null;
    await runTask("map", async (context, calls) => {
      const sink = shuffle ?? output;
      const caller = new MapCaller(definition, calls, sink);
      for (const [name, { map }] of sourcesOf(definition)) {
        const own = [...recordsOf(name, records)];
        const onError = async (error: unknown, index: number) => {
          if (!(error instanceof BadRecord)) throw error;
          result.rejected.push({ record: own[index], reason: error.message });
        };
        await caller.map(map, { records: own, hasBad: false, context, onError });
      }
      await caller.finish();
      await calls.run("flushMap", sink, (emit) => definition.flushMap?.(emit, context));
    });
    if (shuffle)
      await runTask("reduce", async (context, calls) => {
        const reducing = {
          calls,
          sink: output,
          context,
          explain: (error: unknown) => error,
          pause: () => undefined,
        };
        await reduceAll(definition, shuffle.groups(), reducing);
        await calls.run("flushReduce", output, (emit) => definition.flushReduce?.(emit, context));
      });
    check.finish();
    return result;
  } finally {
    registry().values = {};
  }
}

function recordsOf(
  name: string,
  records: readonly unknown[] | Record<string, readonly unknown[]>,
): readonly unknown[] {
  const own: unknown = name === "" ? records : (records as Record<string, unknown>)[name];
  if (Array.isArray(own)) return own;
  throw badOption(
    `There are no records for the job's input${name && ` ${name}`}.`,
    name ? "Give an object with a list for each input." : "Give a list.",
  );
}
