import { MAX_LINE_BYTES } from "../../model/limits.ts";
import type { GroupCursor } from "../runtime/invoke-job.ts";
import { EncodeBuffer } from "../../values/serialization/encode-buffer.ts";
import { decodeKey, findGroupingPrefixEnd, KeyEncoder } from "../../values/serialization/sortable-keys.ts";
import { decodeValue, readLossyKey } from "../../values/serialization/value-decoder.ts";
import { ValueEncoder } from "../../values/serialization/value-encoder.ts";
import type { UntypedJobDefinition } from "../job.ts";
import type { EmitSink } from "../runtime/emit-guard.ts";
import { copyForShuffle } from "../../values/deep-copy.ts";

interface EncodedPair {
  key: Buffer;
  value: Buffer;
}

const valueOf = ({ value }: EncodedPair) => decodeValue(value, 0, value.length);
const keyOf = ({ key, value }: EncodedPair) => readLossyKey(value, 0) ?? decodeKey(key, 0, key.length);

/** The shuffle of `testJob`: one map and one reducer, with the engine's own encoding and order. */
export class MemoryShuffle implements EmitSink {
  readonly copy = copyForShuffle;
  readonly #definition: UntypedJobDefinition;
  readonly #space = new EncodeBuffer(Buffer.allocUnsafeSlow(MAX_LINE_BYTES));
  readonly #keyEncoder = new KeyEncoder(this.#space);
  readonly #valueEncoder = new ValueEncoder(this.#space);
  readonly #pairs: EncodedPair[] = [];
  /** For a job with a combiner: the single pair of each key, by the key's bytes. */
  readonly #combined = new Map<string, EncodedPair>();

  constructor(definition: UntypedJobDefinition) {
    this.#definition = definition;
  }

  write(key: unknown, value: unknown): void {
    const { combine } = this.#definition;
    const keyBytes = this.#copyEncoded(this.#keyEncoder.encode(key));
    const name = keyBytes.toString("latin1");
    const earlier = this.#combined.get(name);
    if (combine && earlier) {
      const combined = combine(valueOf(earlier), copyForShuffle(value));
      earlier.value = this.#copyEncoded(this.#valueEncoder.encode(combined, 0, readLossyKey(earlier.value, 0)));
      return;
    }
    const lossyKey = this.#keyEncoder.isLossy ? key : undefined;
    const pair = { key: keyBytes, value: this.#copyEncoded(this.#valueEncoder.encode(value, 0, lossyKey)) };
    this.#pairs.push(pair);
    if (combine) this.#combined.set(name, pair);
  }

  groups(): GroupCursor {
    const pairs = this.#pairs.toSorted((a, b) => a.key.compare(b.key));
    const groupOf = ({ key }: EncodedPair) =>
      key.subarray(0, findGroupingPrefixEnd(key, 0, key.length, this.#definition.groupBy));
    let at = 0;
    let group: Buffer = Buffer.alloc(0);
    const groups: GroupCursor = {
      hasValue: () => at < pairs.length && groupOf(pairs[at]!).equals(group),
      nextValue: () => valueOf(pairs[at++]!),
      currentKey: () => keyOf(pairs[at]!),
      nextGroup() {
        while (groups.hasValue()) at++;
        if (at === pairs.length) return undefined;
        group = groupOf(pairs[at]!);
        return groups.currentKey();
      },
    };
    return groups;
  }

  #copyEncoded(length: number): Buffer {
    return Buffer.copyBytesFrom(this.#space.bytes, 0, length);
  }
}
