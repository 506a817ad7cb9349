// Drives parts of the engine inside the test's own process.

import { statSync } from "node:fs";
import { SplitOpener } from "../../src/formats/splits/split-opener.ts";
import { LineInputReader } from "../../src/formats/text/line-input.ts";
import { textSink } from "../../src/records/sources-and-sinks.ts";
import { AttemptReporter } from "../../src/runner/attempt-reporter.ts";
import { Merger } from "../../src/shuffle/merger.ts";
import { hasSortKeys } from "../../src/shuffle/ordering.ts";
import { findSegment } from "../../src/shuffle/run-file.ts";
import { RunFolder } from "../../src/shuffle/run-folder.ts";
import { MapOutputSorter } from "../../src/shuffle/map-output-sorter.ts";
import { STOP_REASON } from "../../src/records/wasm.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { readContext } from "./read-context.js";

const BETWEEN = "\x03";

/**
 * Returns the `[key, value]` pairs that `source` writes. No key or value may contain the byte 3, which separates them
 * here.
 */
export async function collect(wasm, source) {
  const chunks = [];
  const sink = textSink(
    wasm,
    { parts: "both", separator: BETWEEN },
    4096,
    (bytes) => void chunks.push(bytes.toString("latin1")),
  );
  await source(sink);
  await sink.drain();
  // Values may hold line feeds, so the text is cut at the separators and each piece at its last line feed.
  const [firstKey, ...pieces] = chunks.join("").split(BETWEEN);
  const nextKeys = [firstKey, ...pieces.map((piece) => piece.slice(piece.lastIndexOf("\n") + 1))];
  return pieces.map((piece, index) => [nextKeys[index], piece.slice(0, piece.lastIndexOf("\n"))]);
}

/** Reads a file as splits that end at `cuts`. */
export async function readSplits(
  wasm,
  path,
  { cuts = [], key = { kind: "none" }, delimiter = null, skipLinesFromBytes = null } = {},
) {
  const file = await fileStore.stat(path);
  const bounds = [
    0,
    ...new Set(cuts.filter((cut) => cut > 0 && cut < file.size).toSorted((a, b) => a - b)),
    statSync(path).size,
  ];
  return wasm.withAllocationScope(() => {
    const reader = new LineInputReader(wasm, new SplitOpener(readContext(wasm)), {
      key,
      delimiter,
      skipLinesFromBytes,
    });
    return collect(wasm, async (sink) => {
      for (const [index, end] of bounds.slice(1).entries()) {
        await reader.readInto({ file, start: bounds[index], length: end - bounds[index], aligned: false }, sink);
      }
    });
  });
}

let serial = 0;

/** Runs the map side and the reduce side of the shuffle on given records, with no programs and no workers. */
export class ShuffleRig {
  constructor(wasm, folder, settings) {
    this.wasm = wasm;
    this.spec = { reducer: { kind: "identity" }, ordering: null, partitioning: { kind: "bytes" }, ...settings };
    this.reporter = new AttemptReporter(async () => {});
    this.newFolder = () => new RunFolder(wasm, `${folder}/${serial++}`, this.reporter);
  }

  /** Sorts records into one run file, as a map does. */
  map(records) {
    const { kernels, memory } = this.wasm;
    return this.wasm.withAllocationScope(async () => {
      const sorter = new MapOutputSorter(this.wasm, this.spec, this.newFolder(), null);
      const space = kernels.allocate(this.wasm.maxLineBytes) >>> 0;
      for (const [key, value] of records) {
        memory.write(key + value, space, key.length + value.length, "latin1");
        const put = () =>
          kernels.putRecord(sorter.sink.address, space, key.length, space + key.length, value.length);
        while (put() === STOP_REASON.sinkFull) await sorter.sink.drain();
      }
      return sorter.finish(this.reporter.counters);
    });
  }

  /** Merges one partition of the runs, as a reduce does. `arena` gives small segments room in memory. */
  reduce(runs, partition, arena) {
    return this.wasm.withAllocationScope(async () => {
      const folder = this.newFolder();
      const merger = new Merger(this.wasm, folder, {
        factor: this.spec.mergeFactor,
        wrapped: hasSortKeys(this.spec),
      });
      const segments = await merger.mergeToOnePass(runs.map((run) => findSegment(run, partition, arena)));
      let groups;
      const records = await collect(
        this.wasm,
        async (sink) => ({ groups } = await merger.mergeInto(segments, sink)),
      );
      folder.removeAll();
      return { records, groups, width: segments.filter(({ inMemory }) => !inMemory).length };
    });
  }
}
