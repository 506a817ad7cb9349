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
import type { RunFolder } from "../run-folder.ts";

const MIN_PROGRESS_INTERVAL_MS = 100;
/** Early copies come in this many rounds, so that the last map's end is not long unnoticed. */
const EARLY_FETCH_ROUNDS = 32;

/** What the shuffle needs to know about a reduce's attempt. */
export interface ShuffleContext {
  job: { id: JobId };
  spec: { sortBufferBytes: number; mergeFactor: number; silenceTimeoutMs: number | null };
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
  runs: RunFolder;
  /** Whether a segment may be read from the network as the merge needs it, which then has to wait. */
  mayStream: boolean;
  /** Must fire when the segments are no longer needed. */
  abortController: AbortController;
}

export async function collectSegments(
  context: ShuffleContext,
  wasm: Wasm,
  options: ShuffleOptions,
): Promise<Segment[]> {
  const [{ spec, mapLocations, reporter }, { maps, mayStream }] = [context, options];
  // A reduce has no sort buffer, so small segments wait in its place.
  const memoryBytes = Math.floor(spec.sortBufferBytes / 4);
  const collector = new SegmentCollector(
    context,
    options,
    new SegmentArena(wasm.view(wasm.kernels.allocate(memoryBytes), memoryBytes)),
  );

  if (mapLocations.endedCount < maps) reporter.enterPhase("wait");
  // Waiting for maps is no silence of the reduce's own.
  const progressTimer = setInterval(
    () => reporter.reportProgress(),
    Math.max(MIN_PROGRESS_INTERVAL_MS, (spec.silenceTimeoutMs ?? 0) / 10),
  );
  try {
    for (let batch: MapOutputLocation[] = []; mapLocations.endedCount < maps;) {
      if (batch.length === 0) batch = collector.unfetched(mapLocations.outputs());
      const round = batch
        .splice(0, Math.ceil(maps / EARLY_FETCH_ROUNDS))
        .filter(({ attempt }) => mapLocations.has(attempt));
      await (round.length > 0 ? collector.fetch(round, false) : batch.length === 0 && mapLocations.nextChange());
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
  /** If a map runs again after it was copied and gives other bytes, the tracker stops this attempt. */
  readonly #fetchedSegments: (Segment | undefined)[];

  constructor(context: ShuffleContext, options: ShuffleOptions, arena: SegmentArena) {
    this.#context = context;
    this.#options = options;
    this.#arena = arena;
    this.#fetchedSegments = Array.from({ length: options.maps });
  }

  unfetched(outputs: readonly MapOutputLocation[]): MapOutputLocation[] {
    const [{ cluster }, found] = [this.#context, [] as MapOutputLocation[]];
    for (const output of outputs)
      if (cluster && output.worker !== cluster.worker && !this.#fetchedSegments[output.index]) found.push(output);
    return found;
  }

  async fetch(outputs: MapOutputLocation[], fitsOneMerge: boolean): Promise<void> {
    if (outputs.length === 0) return;
    const [{ job, cluster, mapLocations, reporter }, { partition, runs, abortController }] = [
      this.#context,
      this.#options,
    ];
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

  findSegments(outputs: readonly MapOutputLocation[]): Segment[] {
    const [{ reporter, folders }, segments] = [this.#context, [] as Segment[]];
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
      if (!sources.has(worker))
        sources.set(worker, { worker, url: this.#context.mapLocations.urls.get(worker)!, maps: [] });
      sources.get(worker)!.maps.push(attempt);
    }
    return [...sources.values()];
  }

  #recordFetched(outputs: MapOutputLocation[], segments: Map<AttemptId, Segment>): void {
    for (const { index, attempt } of outputs) this.#fetchedSegments[index] = segments.get(attempt);
  }
}
