// The hot loops, in AssemblyScript. `../records/wasm.ts` declares these exports for the rest of the engine.
// `// @inline` stands for the decorator, which TypeScript tools reject on a function. The build puts it back.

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
