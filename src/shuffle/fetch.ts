// A reduce's share of the map outputs that other workers hold.
//
// Each worker sends all of its maps in one answer. If one merge can take every map, large segments are left out of
// that, and go from the network straight into the merge. That spares writing and reading them once more.

import { setMaxListeners } from "node:events";

import type { AttemptId, JobId } from "../model/ids.ts";
import { MiB } from "../model/limits.ts";
import type { ClusterFacts } from "../protocol/messages.ts";
import type { RemoteOutputs } from "../model/work.ts";
import type { Reporter } from "../runner/reporter.ts";
import { receiveAnswer, segmentsIn } from "./answer.ts";
import { MapHolder } from "./map-holder.ts";
import { RemoteBytes } from "./remote-bytes.ts";
import type { Holder, Segment } from "./run-file.ts";
import type { RunFolder } from "./run-folder.ts";

const PARALLEL_FETCHES = 4;
/** Shared among the segments that are read from the network, each of which holds two ranges. */
const READ_AHEAD_BYTES = 16 * MiB;
const MAX_RANGE_BYTES = MiB;

export interface Fetching {
  job: JobId;
  partition: number;
  cluster: ClusterFacts;
  runs: RunFolder;
  reporter: Reporter;
  holder: Holder;
  fitsOneMerge: boolean;
  /** False once the tracker has given that output up. */
  isCurrent(map: AttemptId): boolean;
  /** Must fire when the segments are no longer needed. */
  done: AbortController;
}

export async function fetchSegments(
  sources: RemoteOutputs[],
  fetching: Fetching,
): Promise<Map<AttemptId, Segment>> {
  const { partition, done } = fetching;
  const maps = sources.reduce((count, source) => count + source.maps.length, 0);
  const rangeBytes = fetching.fitsOneMerge
    ? Math.min(Math.ceil(READ_AHEAD_BYTES / maps), MAX_RANGE_BYTES)
    : undefined;
  const segments = new Map<AttemptId, Segment>();
  // Each reduce starts at another worker, so that they do not all queue at one.
  const first = partition % sources.length;
  const queue = [...sources.slice(first), ...sources.slice(0, first)];
  const fetchSome = async () => {
    for (let source; !done.signal.aborted && (source = queue.shift());)
      addAll(await fetchFrom(source, rangeBytes, fetching), segments);
  };
  setMaxListeners(0, done.signal);
  await Promise.all(
    Array.from({ length: PARALLEL_FETCHES }, () => fetchSome().catch((error) => done.abort(error))),
  );
  done.signal.throwIfAborted();
  return segments;
}

function addAll(segments: Segment[], to: Map<AttemptId, Segment>): void {
  for (const segment of segments) to.set(segment.file.map!, segment);
}

/** With `rangeBytes`, a segment that is larger than that stays where it is, and is read in ranges of that size. */
async function fetchFrom(
  source: RemoteOutputs,
  rangeBytes: number | undefined,
  fetching: Fetching,
): Promise<Segment[]> {
  const { job, partition, cluster, reporter, done } = fetching;
  const peer = new MapHolder(source, cluster, {
    reporter,
    signal: done.signal,
    isCurrent: (map) => fetching.isCurrent(map),
  });
  const call = {
    method: "POST",
    path: `/v1/jobs/${job}/partitions/${partition}`,
    query: { upTo: rangeBytes },
    json: source.maps,
  } as const;
  const answer = await peer.ask(call, (response) => receiveAnswer(response, fetching));
  if (rangeBytes === undefined) peer.close();
  return segmentsIn(answer, source, rangeBytes ?? Infinity, (map, entry) => {
    const fetchRange = (offset: number, into: Buffer) => peer.readRange(job, map, entry.offset + offset, into);
    return new RemoteBytes(fetchRange, entry.bytes, rangeBytes!);
  });
}
