// Gathers one partition's segment of every map's output for a reduce. While maps still run, the reduce already copies
// the segments of those that have ended on other workers.
//
// The work for each map is done in methods, not closures. V8 drops a closure's optimised code at each full collection,
// and compiling it again took a fifth of the time of a reduce with thousands of maps.

import type { MapOutputLocation, MapOutputRegistry } from "../../model/attempts/map-output-registry.ts";
import type { RemoteMapOutputs } from "../../model/attempts/task-work.ts";
import type { AttemptId, JobId } from "../../model/ids.ts";
import type { RunnerClusterInfo } from "../../protocol/messages.ts";
import type { Wasm } from "../../records/wasm.ts";
import { assertDefined } from "../../util/assert.ts";
import type { ShuffleReporter } from "../reporter.ts";
import { findSegment, SegmentArena, type Segment } from "../run-file.ts";
import type { ScratchFiles } from "../scratch-files.ts";

const MIN_PROGRESS_INTERVAL_MS = 100;
/**
 * While maps still run, fetches take at most 1/32 of the maps at a time, so that the last map's end is soon noticed.
 */
const EARLY_FETCH_ROUNDS = 32;

/** What the shuffle needs to know about a reduce's attempt. */
export interface ShuffleContext {
  job: { id: JobId };
  spec: { mergeFactor: number; silenceTimeoutMs: number | null };
  /** `mapOutputs` holds the output of the job's maps that ran on this worker. */
  folders: { mapOutputs: string };
  /** Null in a local job, whose map outputs are all on this machine. */
  cluster: RunnerClusterInfo | null;
  mapLocations: MapOutputRegistry;
  reporter: ShuffleReporter;
}

export interface ShuffleOptions {
  partition: number;
  maps: number;
  runs: ScratchFiles;
  /** Whether large segments may be read from the network during the merge. The merge must then be able to wait. */
  mayStream: boolean;
  /** The caller must abort this once it no longer needs the segments, which closes their connections. */
  abortController: AbortController;
}

/** A reduce has no sort buffer, so its small segments can use a part of that memory. */
export function allocateSegmentArena(wasm: Wasm, { sortBufferBytes }: { sortBufferBytes: number }): SegmentArena {
  const arenaBytes = Math.floor(sortBufferBytes / 4);
  return new SegmentArena(wasm.view(wasm.kernels.allocate(arenaBytes), arenaBytes));
}

/** Waits until every map has ended, and returns the partition's segments in the order of the maps. */
export async function collectSegments(
  context: ShuffleContext,
  arena: SegmentArena,
  options: ShuffleOptions,
): Promise<Segment[]> {
  const { spec, mapLocations, reporter } = context;
  const { maps, mayStream } = options;

  const collector = new SegmentCollector(context, options, arena);

  if (mapLocations.endedCount < maps) reporter.enterPhase("wait");
  // A reduce that only waits for maps must not reach its silence timeout.
  const progressTimer = setInterval(
    () => reporter.reportProgress(),
    Math.max(MIN_PROGRESS_INTERVAL_MS, (spec.silenceTimeoutMs ?? 0) / 10),
  );
  try {
    let backlog: MapOutputLocation[] = [];
    while (mapLocations.endedCount < maps) {
      if (backlog.length === 0) backlog = collector.unfetched(mapLocations.outputs());
      const next = backlog.splice(0, Math.ceil(maps / EARLY_FETCH_ROUNDS));
      const round = next.filter(({ attempt }) => mapLocations.has(attempt));
      if (round.length > 0) await collector.fetch(round, false);
      else if (backlog.length === 0) await mapLocations.nextChange();
    }
  } finally {
    clearInterval(progressTimer);
  }

  reporter.enterPhase("shuffle");
  const outputs = mapLocations.outputs();
  await collector.fetch(collector.unfetched(outputs), mayStream && outputs.length <= spec.mergeFactor);
  const segments = collector.findSegments(outputs);
  reporter.enterPhase(undefined);
  return segments;
}

class SegmentCollector {
  readonly #context: ShuffleContext;
  readonly #options: ShuffleOptions;
  readonly #arena: SegmentArena;
  /** By map index. If a map runs again after it was fetched and its output differs, the tracker kills this attempt. */
  readonly #fetchedSegments: (Segment | undefined)[];

  constructor(context: ShuffleContext, options: ShuffleOptions, arena: SegmentArena) {
    this.#context = context;
    this.#options = options;
    this.#arena = arena;
    this.#fetchedSegments = Array.from({ length: options.maps });
  }

  /** Returns the outputs that are on other workers and have not been fetched. */
  unfetched(outputs: readonly MapOutputLocation[]): MapOutputLocation[] {
    const { cluster } = this.#context;
    const found: MapOutputLocation[] = [];
    for (const output of outputs)
      if (cluster && output.worker !== cluster.worker && !this.#fetchedSegments[output.index]) found.push(output);
    return found;
  }

  async fetch(outputs: MapOutputLocation[], fitsOneMerge: boolean): Promise<void> {
    if (outputs.length === 0) return;
    const { job, cluster, mapLocations, reporter } = this.#context;
    const { partition, runs, abortController } = this.#options;
    // A local job never gets here, and so never loads the HTTP clients.
    const { fetchSegments } = await import("./fetch-segments.ts");
    const segments = await fetchSegments(this.#groupByWorker(outputs), {
      job: job.id,
      partition,
      cluster: assertDefined(cluster, "only a cluster's job has remote map outputs"),
      runs,
      reporter,
      arena: this.#arena,
      fitsOneMerge,
      abortController,
      isCurrent: (map) => mapLocations.has(map),
    });
    this.#recordFetched(outputs, segments);
  }

  /** Returns the segment of each output: the fetched one, or else the one in this worker's own file. */
  findSegments(outputs: readonly MapOutputLocation[]): Segment[] {
    const { reporter, folders } = this.#context;
    const segments: Segment[] = [];
    for (const { index, attempt } of outputs) {
      reporter.reportProgress();
      const file = { path: `${folders.mapOutputs}/${attempt}`, map: attempt };
      segments.push(this.#fetchedSegments[index] ?? findSegment(file, this.#options.partition, this.#arena));
    }
    return segments;
  }

  #groupByWorker(outputs: MapOutputLocation[]): RemoteMapOutputs[] {
    const sources = new Map<string, RemoteMapOutputs>();
    for (const { worker, attempt } of outputs) {
      let source = sources.get(worker);
      if (!source) {
        source = { worker, url: this.#context.mapLocations.urls.get(worker)!, maps: [] };
        sources.set(worker, source);
      }
      source.maps.push(attempt);
    }
    return [...sources.values()];
  }

  #recordFetched(outputs: MapOutputLocation[], segments: Map<AttemptId, Segment>): void {
    for (const { index, attempt } of outputs) this.#fetchedSegments[index] = segments.get(attempt);
  }
}
