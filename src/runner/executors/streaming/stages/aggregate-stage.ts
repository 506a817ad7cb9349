// The `aggregate` reducer: each key is `Aggregator:name`, and says how its values are summed up.

import { HowdahError } from "../../../../model/errors.ts";
import { quoteExcerpt, findClosestMatch } from "../../../../util/text.ts";
import {
  blockSink,
  lineTooLongError,
  runAndDrain,
  type RecordSink,
  type Stage,
} from "../../../../records/sources-and-sinks.ts";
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
  /** What one block gave, until it is passed on. */
  const results: [key: string, value: string][] = [];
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

  /** Walks the records as `kernels/blocks.ts` lays them out. Strings are made only where the sort key changes. */
  function readBlock(block: Buffer): void {
    let at = 0;
    const readVarint = () => {
      let value = 0;
      for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) value |= ((byte = block[at++]!) & 0x7f) << shift;
      return value;
    };
    while (at < block.length) {
      const header = readVarint();
      const sortKeyLength = header & 1 ? 0 : readVarint();
      const key = at + sortKeyLength + 4;
      const value = key + block.readUInt32LE(key - 4);
      const end = key - 4 + (header >> 1);
      const sortKey = header & 1 ? lastSortKey : block.toString("latin1", at, at + sortKeyLength);
      const repeated = group !== null && sortKey === lastSortKey;
      if (!repeated) {
        const base = block.byteOffset;
        const fromValue = kernels.distinctValueLength(base + key, value - key, base + value, end - value);
        const identity = sortKey.slice(0, sortKey.length - fromValue);
        if (identity !== group?.identity) {
          group?.aggregator.finish();
          group = openGroup(identity, block.toString("latin1", key, value));
        }
        lastSortKey = sortKey;
      }
      if (!group!.aggregator.add(block, value, end, repeated))
        throw badValueError(group!.key, block.toString("utf8", value, end));
      at = end;
    }
  }

  async function flushResults(): Promise<void> {
    for (const [key, value] of results.splice(0)) {
      wasm.memory.write(key + value, resultAddress, key.length + value.length, "latin1");
      const put = () =>
        kernels.putRecord(output.address, resultAddress, key.length, resultAddress + key.length, value.length);
      if (put() !== STOP_REASON.done && (await runAndDrain(put, output)) === STOP_REASON.tooLong)
        throw lineTooLongError(wasm, "the aggregates");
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
