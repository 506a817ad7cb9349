// The maps and reduces of a Java job. The JVM sorts and merges, and the runner moves the run files between workers.

import { renameSync } from "node:fs";
import { join } from "node:path";
import type { BridgeCalls } from "../../../jvm/bridge.ts";
import type { TaskResult, UncommittedFile } from "../../../model/attempts/task-work.ts";
import { COUNTER } from "../../../model/counters.ts";
import { attemptSerialOf, type AttemptId } from "../../../model/ids.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { collectSegments } from "../../../shuffle/client/collect-segments.ts";
import { corruptRunError, SegmentArena, summarizeRunFile } from "../../../shuffle/run-file.ts";
import { largestPartitions } from "../../../shuffle/run-folder.ts";
import { ScratchFiles } from "../../../shuffle/scratch-files.ts";
import { assertDefined } from "../../../util/assert.ts";
import type { AttemptContext, WorkOf } from "../../attempt/context.ts";
import { checkSharedPaths } from "../../attempt/shared-paths.ts";
import { ClaimedOutputFolder } from "./output-folder.ts";
import { runInJvm, type JavaTask } from "./run-in-jvm.ts";

const MAX_STATUS_CHARACTERS = 200;

export async function runJavaMap(
  context: AttemptContext<JavaSpec>,
  { splits, isSpeculative }: WorkOf<"map">,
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
  const { counters = [], files } = await runTask(context, {
    side: "map",
    isSpeculative,
    work: { kind: "map", splitOffset: assertDefined(splits[0], "a map has a split").start },
    calls: () => ({ setMapOutput }),
  });
  reporter.counters.addAll(counters);
  return { mapOutput, files, counters: reporter.counters.toList() };
}

export async function runJavaReduce(
  context: AttemptContext<JavaSpec>,
  { index, maps, isSpeculative }: WorkOf<"reduce">,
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
    const { counters, files } = await runTask(context, {
      side: "reduce",
      isSpeculative,
      work: { kind: "reduce" },
      calls: ({ runsPath }) => ({ collectSegments: () => fetchSegments(runsPath) }),
    });
    return { counters, files };
  } finally {
    abortController.abort();
  }
}

/** Runs a map or a reduce. `files` are those that the attempt leaves for the job's commit to move. */
async function runTask(
  context: AttemptContext<JavaSpec>,
  { side, isSpeculative, work, calls }: Required<JavaTask> & { isSpeculative: boolean | undefined },
): Promise<Pick<TaskResult, "counters" | "files">> {
  const { spec, attempt } = context;
  let files: UncommittedFile[] | undefined;
  let output = null as ClaimedOutputFolder | null;
  const setOutputFiles = (listed: UncommittedFile[]) => {
    files = listed;
  };
  const beforeWrite = async (hasFileCommitter: boolean) => {
    // The maps of a job with reduces may use the other API, and so have another committer than the job.
    if (side === "map" && spec.reduces > 0) return;
    const folder = ClaimedOutputFolder.of(context, hasFileCommitter);
    await folder?.checkClaimHeld();
    output = folder;
  };
  try {
    const { counters } = await runInJvm(context, {
      side,
      work: { ...work, attemptsToAbort: isSpeculative ? [] : listEarlierAttempts(attempt) },
      calls: (folder) => ({ ...commonTaskCalls(context), ...calls(folder), beforeWrite, setOutputFiles }),
    });
    return { counters, files };
  } finally {
    if (output && !(await output.claim.isHeld())) await output.removeLateAttempt(attempt);
  }
}

function listEarlierAttempts(attempt: AttemptId): string[] {
  const prefix = attempt.slice(0, attempt.lastIndexOf("_") + 1);
  return Array.from({ length: attemptSerialOf(attempt) }, (_, serial) => prefix + serial);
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
