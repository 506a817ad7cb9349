// A reduce's share of the map outputs that other workers hold.
//
// Each worker sends all of its maps in one answer. If one merge can take every map, large segments are left out of
// that, and go from the network straight into the merge. That spares writing and reading them once more.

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
import type { RunFolder } from "../run-folder.ts";

const PARALLEL_FETCHES = 4;
/** Shared among the segments that are read from the network, each of which holds two ranges. */
const READ_AHEAD_BYTES = 16 * MiB;
const MAX_RANGE_BYTES = MiB;

export interface FetchContext {
  job: JobId;
  partition: number;
  cluster: RunnerClusterInfo;
  runs: RunFolder;
  reporter: ShuffleReporter;
  arena: SegmentArena;
  fitsOneMerge: boolean;
  /** False once the tracker has given that output up. */
  isCurrent(map: AttemptId): boolean;
  /** Must fire when the segments are no longer needed. */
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
  // Each reduce starts at another worker, so that they do not all queue at one.
  const first = partition % sources.length;
  const queue = [...sources.slice(first), ...sources.slice(0, first)];
  const runFetchLoop = async () => {
    for (let source; !abortController.signal.aborted && (source = queue.shift());)
      addAll(await fetchFromWorker(source, rangeBytes, context), segments);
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

/** With `rangeBytes`, a segment that is larger than that stays where it is, and is read in ranges of that size. */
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
