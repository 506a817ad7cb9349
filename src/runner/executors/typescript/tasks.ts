// The plan, maps and reduces of a TypeScript job.

import { reduceAll } from "../../../sdk/calling.ts";
import { decodeKey } from "../../../values/serialization/keys.ts";
import type { Key } from "../../../sdk/job.ts";
import { threw } from "../../../sdk/loading.ts";
import type { Sink } from "../../../sdk/task-calls.ts";
import { describe } from "../../../values/objects.ts";
import { COUNTER } from "../../../model/counters.ts";
import { bytesIn, type Work, type WorkResult } from "../../../model/work.ts";
import { gatherSegments } from "../../../shuffle/gather.ts";
import { findHotKeys } from "../../../shuffle/hot-keys.ts";
import { Merger } from "../../../shuffle/merger.ts";
import { keepMapOutput, runDataTask, type DataTask } from "../../data-task.ts";
import { runPlan } from "../../lifecycle/steps.ts";
import { withProgramHost } from "../../task-folder.ts";
import type { Wasm } from "../../../records/wasm.ts";
import { BadRecords, feed } from "./feeder.ts";
import { MergedGroups } from "./merged-groups.ts";
import { writeOutput } from "./output.ts";
import { PairSorter } from "./pair-sorter.ts";
import { planJob } from "./plan.ts";
import { Script, type ScriptContext } from "./script.ts";
import { SkippedLines } from "./skipped-lines.ts";

/** A job's maps write about as much as they read, and a merge holds some of that twice. */
const ROOM_PER_INPUT_BYTE = 2;

type MapWork = Work & { kind: "map" };
type ReduceWork = Work & { kind: "reduce" };

export function perform(
  context: ScriptContext,
  wasm: Wasm,
  work: Work & { kind: "plan" | "map" | "reduce" },
): Promise<WorkResult> {
  if (work.kind === "plan")
    return runPlan(context, () =>
      withProgramHost(context, {}, (host) =>
        Script.run(context, host, null, (script) => planJob(context, wasm, script)),
      ),
    );
  const { kind, index, maps } = work;
  return runDataTask(context, wasm, { index, maps, isMap: kind === "map" }, async (task) => {
    if (work.kind === "map" && work.debugPort !== undefined) await waitForDebugger(context, work.debugPort);
    return Script.run(context, task.host, { kind, index }, (script) =>
      work.kind === "map"
        ? runMap(context, wasm, script, task, work)
        : runReduce(context, wasm, script, task, work),
    );
  });
}

async function runMap(
  context: ScriptContext,
  wasm: Wasm,
  script: Script,
  { pending, runs }: DataTask,
  { index, splits, layout, inference }: MapWork,
): Promise<WorkResult> {
  const [{ spec }, { counters }] = [context, context.reporter];
  const bad = new BadRecords(context, pending, index);
  const mapInto = (sink: Sink, betweenBatches = () => {}) =>
    script.within(async (calls) => {
      const goesOn = () => {
        betweenBatches();
        return true;
      };
      const skipped = new SkippedLines(context.reporter);
      const feeding = {
        splits,
        folderColumns: layout!.folderColumns,
        calls,
        sink,
        limit: spec.limit ?? Infinity,
        goesOn,
        onBad: bad.add,
        skipped,
      };
      const records = await feed(context, wasm, script, feeding).finally(() => skipped.warn());
      counters.add(COUNTER.mapInputRecords, records);
      counters.add(COUNTER.bytesRead, bytesIn(splits));
    });
  try {
    if (layout!.reduces === 0) {
      const { records, inferred } = await writeOutput(context, script, pending, { index, inference }, mapInto);
      counters.add(COUNTER.mapOutputRecords, records);
      return { inferred };
    }
    runs.compressesBelowBytes = ROOM_PER_INPUT_BYTE * layout!.inputBytes;
    const sorter = new PairSorter(wasm, spec, script.definition, layout!, runs);
    await mapInto(sorter, () => checkHeap(sorter));
    await script.call("combine or partition", () => sorter.close());
    const run = await sorter.finish(counters);
    const hotKeys = findHotKeys(run, keyAsText);
    return { ...keepMapOutput(context, runs, run), hotKeys };
  } finally {
    await bad.close();
  }
}

function keyAsText(bytes: Buffer): string {
  const key = decodeKey(bytes, 0, bytes.length);
  return typeof key === "string" ? key : partAsText(key);
}

function partAsText(part: Key): string {
  if (Array.isArray(part)) return `[${part.map(partAsText).join()}]`;
  return typeof part === "string" ? JSON.stringify(part) : describe(part);
}

/** Emptying the combiner's table calls the job's functions. */
function checkHeap(sorter: PairSorter): void {
  try {
    sorter.checkHeap();
  } catch (error) {
    throw threw(error, "The job's combine or partition");
  }
}

async function runReduce(
  context: ScriptContext,
  wasm: Wasm,
  script: Script,
  { pending, runs }: DataTask,
  { index, maps, inference }: ReduceWork,
): Promise<WorkResult> {
  const [{ spec, reporter }, { definition }, done] = [context, script, new AbortController()];
  const fetched = await gatherSegments(context, wasm, {
    partition: index,
    maps,
    runs,
    mayStream: false,
    done,
  }).finally(() => done.abort());
  const totalBytes = fetched.reduce((sum, { bytes }) => sum + bytes, 0);
  runs.compressesBelowBytes = ROOM_PER_INPUT_BYTE * totalBytes;
  const segments = await new Merger(wasm, runs, { factor: spec.mergeFactor, wrapped: false }).narrow(fetched);
  let hasRead = false;
  const groups = new MergedGroups(wasm, definition.groupBy, segments.length, (bytes) => {
    [reporter.fraction, hasRead] = [Math.min(reporter.fraction + bytes / totalBytes, 1), true];
    reporter.touch();
  });
  // An async reducer may take long over one block, and must still show that it lives.
  const isSlow = definition.reduce?.constructor.name === "AsyncFunction";
  const pause = () => (hasRead || isSlow ? ((hasRead = false), script.breathe()) : undefined);
  const explain = (error: unknown, key: unknown) =>
    threw(
      error,
      `The job's ${definition.reduce ? "reduce" : "combine or output"}`,
      `It was given the key ${describe(key)}.`,
    );
  const own = script.contextFor("");
  try {
    groups.open(segments);
    const { records, inferred } = await writeOutput(context, script, pending, { index, inference }, (sink) =>
      script.within(async (calls) => {
        await reduceAll(definition, groups, { calls, sink, context: own, explain, pause });
        await script.call("flushReduce", () =>
          calls.run("flushReduce", sink, (emit) => definition.flushReduce?.(emit, own)),
        );
      }),
    );
    reporter.counters.add(COUNTER.shuffleBytes, totalBytes);
    reporter.counters.add(COUNTER.reduceInputGroups, groups.groups);
    reporter.counters.add(COUNTER.reduceInputRecords, groups.records);
    reporter.counters.add(COUNTER.reduceOutputRecords, records);
    return { inferred };
  } finally {
    groups.close();
  }
}

async function waitForDebugger({ reporter }: ScriptContext, port: number): Promise<void> {
  const inspector = await import("node:inspector");
  inspector.open(port, "127.0.0.1");
  await reporter.showStderr(`Waiting for a debugger at ${inspector.url()}\n`);
  inspector.waitForDebugger();
}
