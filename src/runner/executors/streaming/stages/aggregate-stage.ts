// Hadoop's `aggregate` reducer and combiner. Each key has the form `Aggregator:name`, and so names its own aggregator.
//
// The stage reads sorted blocks, whose records are wrapped: the stored key is a sort key, and the stored value is
// `u32 key length, key, value`. For aggregators that count distinct values, the sort key ends with the value.

import { HowdahError } from "../../../../model/errors.ts";
import { quoteExcerpt, findClosestMatch } from "../../../../util/text.ts";
import {
  blockSink,
  lineTooLongError,
  runAndDrain,
  type RecordSink,
  type Stage,
} from "../../../../records/sources-and-sinks.ts";
import { BlockCursor } from "../../../../records/block-cursor.ts";
import { BLOCK_BYTES } from "../../../../shuffle/run-file.ts";
import { STOP_REASON, type Wasm } from "../../../../records/wasm.ts";
import { AGGREGATORS, type Aggregator, type AggregationMode } from "./aggregators.ts";

interface AggregateGroup {
  /** The sort key, less any part of it that comes from the value. */
  identity: string;
  key: string;
  aggregator: Aggregator;
}

export function aggregateStage(wasm: Wasm, mode: AggregationMode, onBlock: () => void): Stage {
  const { kernels } = wasm;
  const resultAddress = kernels.allocate(wasm.maxLineBytes + 4096) >>> 0;
  /** The results of the current block, which wait here because writing them to the output may have to wait. */
  const results: [key: string, value: string][] = [];
  const cursor = new BlockCursor();
  let output: RecordSink;
  let group: AggregateGroup | null = null;
  let lastSortKey = "";

  function openGroup(identity: string, key: string): AggregateGroup {
    const colon = key.indexOf(":");
    const create = AGGREGATORS.get(key.slice(0, Math.max(colon, 0)));
    if (!create) throw unknownAggregatorError(key);
    const name = mode === "partial" ? key : key.slice(colon + 1);
    return { identity, key, aggregator: create((value) => results.push([name, value]), mode) };
  }

  /** Strings are made only for records that have a key of their own, since most records repeat the previous key. */
  function readBlock(block: Buffer): void {
    cursor.reset(block);
    while (cursor.hasNext()) {
      const repeatsKey = cursor.advance();
      const keyStart = cursor.valueStart + 4;
      const valueStart = keyStart + block.readUInt32LE(cursor.valueStart);
      const { valueEnd } = cursor;
      const sortKey = repeatsKey ? lastSortKey : block.toString("latin1", cursor.keyStart, cursor.keyEnd);
      const repeated = group !== null && sortKey === lastSortKey;
      if (!repeated) {
        const base = block.byteOffset;
        const keyLength = valueStart - keyStart;
        const valueLength = valueEnd - valueStart;
        const suffixLength = kernels.distinctValueLength(
          base + keyStart,
          keyLength,
          base + valueStart,
          valueLength,
        );
        const identity = sortKey.slice(0, sortKey.length - suffixLength);
        if (identity !== group?.identity) {
          group?.aggregator.finish();
          group = openGroup(identity, block.toString("latin1", keyStart, valueStart));
        }
        lastSortKey = sortKey;
      }
      const isValid = group!.aggregator.add(block, valueStart, valueEnd, repeated);
      if (!isValid) throw badValueError(group!.key, block.toString("utf8", valueStart, valueEnd));
    }
  }

  async function flushResults(): Promise<void> {
    for (const [key, value] of results.splice(0)) {
      wasm.memory.write(key + value, resultAddress, key.length + value.length, "latin1");
      const put = () =>
        kernels.putRecord(output.address, resultAddress, key.length, resultAddress + key.length, value.length);
      // The first try is outside `runAndDrain`, to save a promise for each result.
      if (put() === STOP_REASON.done) continue;
      const stopReason = await runAndDrain(put, output);
      if (stopReason === STOP_REASON.tooLong) throw lineTooLongError(wasm, "the aggregates");
    }
  }

  const blocks = blockSink(wasm, BLOCK_BYTES, (block) => {
    onBlock();
    readBlock(block);
    return flushResults();
  });

  return async (input, sink) => {
    output = sink;
    await input(blocks);
    await blocks.drain();
    group?.aggregator.finish();
    group = null;
    await flushResults();
  };
}

const keyExcerpt = (key: string) => quoteExcerpt(Buffer.from(key, "latin1").toString());

function unknownAggregatorError(key: string): HowdahError {
  const guess = findClosestMatch(key.split(":", 1)[0]!.slice(0, 40), AGGREGATORS.keys());
  return new HowdahError(
    "AGGREGATE_BAD_RECORD",
    `The key ${keyExcerpt(key)} does not start with an aggregator's name.`,
    {
      remedy: guess
        ? `Did you mean ${guess}:NAME?`
        : `The mapper must print Aggregator:NAME, a tab and a value, with one of ${[...AGGREGATORS.keys()].join(", ")}.`,
    },
  );
}

function badValueError(key: string, value: string): HowdahError {
  const kind = key.startsWith("Double") ? "a number" : "a whole number of 64 bits";
  return new HowdahError(
    "AGGREGATE_BAD_RECORD",
    `The key ${keyExcerpt(key)} has the value ${quoteExcerpt(value)}, not ${kind}.`,
    {
      remedy: "Fix what the mapper prints. For fractions, use DoubleValueSum.",
    },
  );
}
