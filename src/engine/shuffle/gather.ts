// A reduce's segment of every map's output. While maps still run, it copies what other workers already have.

import type { AttemptId } from "../../model/ids.ts";
import type { MapOutput } from "../../model/map-board.ts";
import type { DataSpec } from "../../model/spec.ts";
import type { RemoteOutputs } from "../../model/work.ts";
import type { AttemptContext } from "../tasks/context.ts";
import type { Wasm } from "../wasm.ts";
import { findSegment, type Holder, type Segment } from "./run-file.ts";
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
  { partition, maps, runs, mayStream, done }: Gathering,
): Promise<Segment[]> {
  const { job, spec, cluster, board, reporter, folders } = context;
  const hold = holderIn(wasm, Math.floor(spec.sortBufferBytes / 4));
  // If a map runs again after it was copied and gives other bytes, the tracker stops this attempt.
  const copies = new Map<number, Segment>();
  const isToCopy = ({ index, worker }: MapOutput) =>
    cluster !== null && worker !== cluster.worker && !copies.has(index);
  const fetch = async (outputs: MapOutput[], fitsOneMerge: boolean) => {
    const sources = new Map<string, RemoteOutputs>();
    for (const { worker, attempt } of outputs) {
      if (!sources.has(worker)) sources.set(worker, { worker, url: board.urls.get(worker)!, maps: [] });
      sources.get(worker)!.maps.push(attempt);
    }
    const fetching = {
      job: job.id,
      partition,
      cluster: cluster!,
      runs,
      reporter,
      hold,
      fitsOneMerge,
      done,
      isCurrent: (map: AttemptId) => board.has(map),
    };
    const segments = await (await import("./fetch.ts")).fetchSegments([...sources.values()], fetching);
    for (const { index, attempt } of outputs) copies.set(index, segments.get(attempt)!);
  };

  if (board.ended < maps) reporter.enter("wait");
  // Waiting for maps is no silence of the reduce's own.
  const pulse = setInterval(() => reporter.touch(), Math.max(SIGN_OF_LIFE_MS, (spec.silenceTimeoutMs ?? 0) / 10));
  try {
    for (let batch: MapOutput[] = []; board.ended < maps;) {
      if (batch.length === 0) batch = board.outputs().filter(isToCopy);
      const round = batch.splice(0, Math.ceil(maps / ROUNDS)).filter(({ attempt }) => board.has(attempt));
      await (round.length > 0 ? fetch(round, false) : batch.length === 0 && board.nextChange());
    }
  } finally {
    clearInterval(pulse);
  }

  reporter.enter("shuffle");
  const outputs = board.outputs();
  if (outputs.some(isToCopy))
    await fetch(outputs.filter(isToCopy), mayStream && outputs.length <= spec.mergeFactor);
  const segments = outputs.map(({ index, attempt }) => {
    reporter.touch();
    return (
      copies.get(index) ?? findSegment({ path: `${folders.mapOutputs}/${attempt}`, map: attempt }, partition, hold)
    );
  });
  reporter.enter(undefined);
  return segments;
}

/** A reduce has no sort buffer, so small segments wait in its place. They then cost no open file, and no merge ahead. */
function holderIn(wasm: Wasm, capacity: number): Holder {
  const room = wasm.view(wasm.kernels.allocate(capacity), capacity);
  let used = 0;
  return (bytes) => (bytes <= capacity - used ? room.subarray(used, (used += bytes)) : undefined);
}
