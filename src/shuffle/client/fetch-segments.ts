// Fetches one partition's segments from the other workers that hold map outputs.
//
// Each worker sends the segments of all its maps in one response. If a single merge can take every map, large segments
// are left out of the response and are streamed straight into the merge, which saves writing them to disk and reading
// them back.

import { setMaxListeners } from "node:events";
import type { AttemptId, JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { RunnerClusterInfo } from "../../protocol/messages.ts";
import type { RemoteMapOutputs } from "../../model/attempts/task-work.ts";
import type { ShuffleReporter } from "../reporter.ts";
import { receiveFetchResponse, parseFetchedSegments } from "./fetch-response.ts";
import { ShuffleClient } from "./shuffle-client.ts";
import { RemoteSegmentStream } from "./remote-segment-stream.ts";
import type { SegmentArena, Segment } from "../run-file.ts";
import type { ScratchFiles } from "../scratch-files.ts";

const PARALLEL_FETCHES = 4;
/** Divided among the streamed segments to give the size of a range. Each such segment buffers two ranges. */
const READ_AHEAD_BYTES = 16 * MiB;
const MAX_RANGE_BYTES = MiB;

export interface FetchContext {
  job: JobId;
  partition: number;
  cluster: RunnerClusterInfo;
  runs: ScratchFiles;
  reporter: ShuffleReporter;
  arena: SegmentArena;
  /** Whether one merge pass can take every segment, so that large ones may be streamed. */
  fitsOneMerge: boolean;
  /** Returns false once the tracker has declared that map's output lost. */
  isCurrent(map: AttemptId): boolean;
  /** The caller must abort this once it no longer needs the segments. A failed fetch aborts it too. */
  abortController: AbortController;
}

export async function fetchSegments(
  sources: RemoteMapOutputs[],
  context: FetchContext,
): Promise<Map<AttemptId, Segment>> {
  const { partition, abortController } = context;
  const maps = sources.reduce((count, source) => count + source.maps.length, 0);
  const rangeBytes = context.fitsOneMerge
    ? Math.min(Math.ceil(READ_AHEAD_BYTES / maps), MAX_RANGE_BYTES)
    : undefined;
  const segments = new Map<AttemptId, Segment>();
  // Each reduce starts at a different worker, so that they do not all queue at one.
  const first = partition % sources.length;
  const queue = [...sources.slice(first), ...sources.slice(0, first)];
  const runFetchLoop = async () => {
    while (!abortController.signal.aborted) {
      const source = queue.shift();
      if (!source) return;
      addAll(await fetchFromWorker(source, rangeBytes, context), segments);
    }
  };
  setMaxListeners(0, abortController.signal);
  await Promise.all(
    Array.from({ length: PARALLEL_FETCHES }, () => runFetchLoop().catch((error) => abortController.abort(error))),
  );
  abortController.signal.throwIfAborted();
  return segments;
}

function addAll(segments: Segment[], to: Map<AttemptId, Segment>): void {
  for (const segment of segments) to.set(segment.file.map!, segment);
}

/** With `rangeBytes`, a segment that is larger than that stays on the worker, and is read in ranges of that size. */
async function fetchFromWorker(
  source: RemoteMapOutputs,
  rangeBytes: number | undefined,
  context: FetchContext,
): Promise<Segment[]> {
  const { job, partition, cluster, reporter, abortController } = context;
  const client = new ShuffleClient(source, cluster, {
    reporter,
    signal: abortController.signal,
    isCurrent: (map) => context.isCurrent(map),
  });
  const call = {
    method: "POST",
    path: `/v1/jobs/${job}/partitions/${partition}`,
    query: { upTo: rangeBytes },
    json: source.maps,
  } as const;
  const fetched = await client.request(call, (response) => receiveFetchResponse(response, context));
  if (rangeBytes === undefined) client.close();
  return parseFetchedSegments(fetched, source, rangeBytes ?? Infinity, (map, entry) => {
    const fetchRange = (offset: number, into: Buffer) => client.readRange(job, map, entry.offset + offset, into);
    return new RemoteSegmentStream(fetchRange, entry.bytes, rangeBytes!);
  });
}
