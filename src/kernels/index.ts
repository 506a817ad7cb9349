// The engine's hot loops, in AssemblyScript, which the build compiles to WebAssembly. The "host" is the TypeScript code
// that calls them, and src/records/wasm.ts declares these exports for it. Start reading at memory.ts and sink.ts.
//
// There is no garbage collector. An `@unmanaged` class is a C struct, a `usize` is an address, and `changetype` is a
// cast. `// @inline` stands for the decorator, which TypeScript tools reject on a function. The build puts it back.

export { newBlockSink } from "./blocks";
export { bzip2BlockChecksum, newBzip2Decoder, readBzip2Block, writeBzip2Block } from "./bzip2";
export { newFrameSink } from "./frames";
export { newKeyRange } from "./key-ranges";
export {
  newLineParser,
  parsedLines,
  parseLines,
  commitParserRead,
  prepareParserRead,
  resetParser,
  setParserPosition,
  skippedLines,
} from "./line-parser";
export { mayHaveLongNumber } from "./long-numbers";
export { compressLz4, decompressLz4 } from "./lz4";
export { matchTableBytes } from "./matches";
export { allocate, allocationMark, newByteSlice, releaseTo, setMaxLineBytes } from "./memory";
export { mergedGroups, mergedRecords, newMerge, writeMerged, supplyBlock } from "./merge";
export { newPartitioner, setHashedSlice } from "./partitioner";
export { sinkRecords, sinkStart, takeSinkBytes } from "./sink";
export { compressSnappy, decompressSnappy } from "./snappy";
export {
  bufferedRecords,
  clearSortBuffer,
  setFixedPartition,
  newSortBuffer,
  payloadBytes,
  writeSorted,
  selectPartition,
  sortRecords,
} from "./sort-buffer";
export { distinctValueLength, newSortKeyEncoder } from "./sort-key";
export { newTextSink } from "./text-sink";
export { writeFrames, putRecord } from "./unsorted-output";
