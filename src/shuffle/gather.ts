// A reduce's segment of every map's output. While maps still run, it copies what other workers already have.
//
// What is done for each map is in methods. V8 drops a closure's optimised code at each full collection, and compiling
// it again took a fifth of the time of a reduce with thousands of maps.

import type { AttemptId } from "../model/ids.ts";
import type { MapOutput } from "../model/map-locations.ts";
import type { DataSpec } from "../model/spec.ts";
import type { RemoteOutputs } from "../model/work.ts";
import type { AttemptContext } from "../runner/context.ts";
import type { Wasm } from "../records/wasm.ts";
import { findSegment, Holder, type Segment } from "./run-file.ts";
import type { RunFolder } from "./run-folder.ts";

const SIGN_OF_LIFE_MS = 100;
/** Early copies come in this many rounds, so that the last map's end is not long unnoticed. */
const ROUNDS = 32;

export interface Gathering {
  partition: number;
  maps: number;
  runs: RunFolder;
  /** Whether a segment may be read from the network as the merge needs it, which then has to wait. */
  mayStream: boolean;
  /** Must fire when the segments are no longer needed. */
  done: AbortController;
}

export async function gatherSegments(
  context: AttemptContext<DataSpec>,
  wasm: Wasm,
  gathering: Gathering,
): Promise<Segment[]> {
  const [{ spec, board, reporter }, { maps, mayStream }] = [context, gathering];
  // A reduce has no sort buffer, so small segments wait in its place.
  const roomBytes = Math.floor(spec.sortBufferBytes / 4);
  const gatherer = new Gatherer(
    context,
    gathering,
    new Holder(wasm.view(wasm.kernels.allocate(roomBytes), roomBytes)),
  );

  if (board.ended < maps) reporter.enter("wait");
  // Waiting for maps is no silence of the reduce's own.
  const pulse = setInterval(() => reporter.touch(), Math.max(SIGN_OF_LIFE_MS, (spec.silenceTimeoutMs ?? 0) / 10));
  try {
    for (let batch: MapOutput[] = []; board.ended < maps;) {
      if (batch.length === 0) batch = gatherer.uncopied(board.outputs());
      const round = batch.splice(0, Math.ceil(maps / ROUNDS)).filter(({ attempt }) => board.has(attempt));
      await (round.length > 0 ? gatherer.copy(round, false) : batch.length === 0 && board.nextChange());
    }
  } finally {
    clearInterval(pulse);
  }

  reporter.enter("shuffle");
  const outputs = board.outputs();
  await gatherer.copy(gatherer.uncopied(outputs), mayStream && outputs.length <= spec.mergeFactor);
  const segments = gatherer.segmentsOf(outputs);
  reporter.enter(undefined);
  return segments;
}

class Gatherer {
  readonly #context: AttemptContext;
  readonly #gathering: Gathering;
  readonly #holder: Holder;
  /** If a map runs again after it was copied and gives other bytes, the tracker stops this attempt. */
  readonly #copies: (Segment | undefined)[];

  constructor(context: AttemptContext, gathering: Gathering, holder: Holder) {
    this.#context = context;
    this.#gathering = gathering;
    this.#holder = holder;
    this.#copies = Array.from({ length: gathering.maps });
  }

  uncopied(outputs: readonly MapOutput[]): MapOutput[] {
    const [{ cluster }, found] = [this.#context, [] as MapOutput[]];
    for (const output of outputs)
      if (cluster && output.worker !== cluster.worker && !this.#copies[output.index]) found.push(output);
    return found;
  }

  async copy(outputs: MapOutput[], fitsOneMerge: boolean): Promise<void> {
    if (outputs.length === 0) return;
    const [{ job, cluster, board, reporter }, { partition, runs, done }] = [this.#context, this.#gathering];
    const { fetchSegments } = await import("./fetch.ts");
    const segments = await fetchSegments(this.#sourcesOf(outputs), {
      job: job.id,
      partition,
      cluster: cluster!,
      runs,
      reporter,
      holder: this.#holder,
      fitsOneMerge,
      done,
      isCurrent: (map) => board.has(map),
    });
    this.#keep(outputs, segments);
  }

  segmentsOf(outputs: readonly MapOutput[]): Segment[] {
    const [{ reporter, folders }, segments] = [this.#context, [] as Segment[]];
    for (const { index, attempt } of outputs) {
      reporter.touch();
      const file = { path: `${folders.mapOutputs}/${attempt}`, map: attempt };
      segments.push(this.#copies[index] ?? findSegment(file, this.#gathering.partition, this.#holder));
    }
    return segments;
  }

  #sourcesOf(outputs: MapOutput[]): RemoteOutputs[] {
    const sources = new Map<string, RemoteOutputs>();
    for (const { worker, attempt } of outputs) {
      if (!sources.has(worker))
        sources.set(worker, { worker, url: this.#context.board.urls.get(worker)!, maps: [] });
      sources.get(worker)!.maps.push(attempt);
    }
    return [...sources.values()];
  }

  #keep(outputs: MapOutput[], segments: Map<AttemptId, Segment>): void {
    for (const { index, attempt } of outputs) this.#copies[index] = segments.get(attempt);
  }
}
