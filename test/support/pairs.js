import { pairSink } from "../../src/records/pairs.ts";
import { SplitOpener } from "../../src/formats/splits/split-opener.ts";
import { openMapInput } from "../../src/formats/input/map-input.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { readContext } from "./read-context.js";

/** Returns the `[key, value]` payloads that `source` writes, whatever bytes they hold. */
export async function collectPairs(wasm, source) {
  const found = [];
  const sink = pairSink(wasm, (pairs) => pairs.forEach(([key, value]) => found.push([key, value])));
  await source(sink);
  await sink.drain();
  return found;
}

/** Reads a file in `format`, as splits that end at `cuts`. */
export async function readPairs(wasm, path, format, cuts = []) {
  const file = await fileStore.stat(path);
  const starts = [...new Set([0, ...cuts.map((cut) => cut % (file.size || 1))])].toSorted((a, b) => a - b);
  const splits = starts.map((start, index) => ({ file, start, length: (starts[index + 1] ?? file.size) - start }));
  const spec = { format, key: { kind: "none" }, delimiter: null, skipLinesFromBytes: null };
  return wasm.withAllocationScope(async () => {
    const opener = new SplitOpener(readContext(wasm));
    const { readInto } = await openMapInput({ wasm, opener, spec, firstSplit: splits[0] });
    return collectPairs(wasm, async (sink) => {
      for (const split of splits) await readInto(split, sink);
    });
  });
}
