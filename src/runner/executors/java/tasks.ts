// The maps and reduces of a Java job. The JVM sorts and merges, and the runner moves the run files between workers.

import { renameSync } from "node:fs";
import { join } from "node:path";
import type { BridgeCalls } from "../../../jvm/bridge.ts";
import type { TaskResult } from "../../../model/attempts/task-work.ts";
import { COUNTER } from "../../../model/counters.ts";
import type { AttemptId } from "../../../model/ids.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { collectSegments } from "../../../shuffle/client/collect-segments.ts";
import { corruptRunError, SegmentArena, summarizeRunFile } from "../../../shuffle/run-file.ts";
import { largestPartitions } from "../../../shuffle/run-folder.ts";
import { ScratchFiles } from "../../../shuffle/scratch-files.ts";
import { assertDefined } from "../../../util/assert.ts";
import type { AttemptContext, WorkOf } from "../../attempt/context.ts";
import { checkSharedPaths } from "../../attempt/shared-paths.ts";
import { runInJvm } from "./run-in-jvm.ts";

const MAX_STATUS_CHARACTERS = 200;

export async function runJavaMap(
  context: AttemptContext<JavaSpec>,
  { splits }: WorkOf<"map">,
): Promise<TaskResult> {
  const { spec, folders, attempt, reporter } = context;
  checkSharedPaths(context);
  let mapOutput: TaskResult["mapOutput"];
  const setMapOutput = (path: string) => {
    const run = summarizeRunFile(path, spec.reduces);
    renameSync(path, join(folders.mapOutputs, attempt));
    reporter.counters.add(COUNTER.materializedBytes, run.bytes);
    mapOutput = { bytes: run.bytes, digest: run.digest, heaviest: largestPartitions(run) };
  };
  const { counters = [] } = await runInJvm(context, {
    side: "map",
    work: { kind: "map", splitOffset: assertDefined(splits[0], "a map has a split").start },
    calls: () => ({ ...commonTaskCalls(context), setMapOutput }),
  });
  reporter.counters.addAll(counters);
  return { mapOutput, counters: reporter.counters.toList() };
}

export async function runJavaReduce(
  context: AttemptContext<JavaSpec>,
  { index, maps }: WorkOf<"reduce">,
): Promise<TaskResult> {
  checkSharedPaths(context);
  const abortController = new AbortController();
  const fetchSegments = async (runsPath: string) => {
    // The JVM reads every segment from a file, so none is kept in memory or streamed.
    const segments = await collectSegments(context, new SegmentArena(Buffer.alloc(0)), {
      partition: index,
      maps,
      runs: new ScratchFiles(join(runsPath, "fetched"), context.reporter),
      mayStream: false,
      abortController,
    });
    return segments.map(({ file: { path, map }, offset, bytes, bufferBytes, checksum }) => ({
      path,
      map,
      offset,
      bytes,
      bufferBytes,
      checksum,
    }));
  };
  try {
    const { counters } = await runInJvm(context, {
      side: "reduce",
      work: { kind: "reduce" },
      calls: ({ runsPath }) => ({ ...commonTaskCalls(context), collectSegments: () => fetchSegments(runsPath) }),
    });
    return { counters };
  } finally {
    abortController.abort();
  }
}

function commonTaskCalls({ reporter }: AttemptContext<JavaSpec>): BridgeCalls {
  return {
    reportProgress(fraction: number, status: string) {
      reporter.fraction = fraction;
      // Hadoop adds the name of the task's phase to the status that the job's code set.
      reporter.status = status.replace(/(^| > )(map|sort|copy|reduce)\b/g, "").slice(0, MAX_STATUS_CHARACTERS);
      reporter.reportProgress();
    },
    canCommit: () => reporter.waitForCommitGrant().then(() => true),
    reportDamagedRun(path: string, map: AttemptId | null, detail: string) {
      throw corruptRunError({ path, map: map ?? undefined }, detail);
    },
  };
}
