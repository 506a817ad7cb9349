import { MAX_LINE_BYTES } from "../model/limits.ts";
import type { Groups } from "./calling.ts";
import { ByteSpace } from "../values/serialization/byte-space.ts";
import { decodeKey, endOfGroup, KeyEncoder } from "../values/serialization/keys.ts";
import { decodeValue, lossyKeyIn } from "../values/serialization/value-decoder.ts";
import { ValueEncoder } from "../values/serialization/value-encoder.ts";
import type { AnyDefinition } from "./job.ts";
import type { Sink } from "./task-calls.ts";
import { copyForShuffle } from "../values/copy.ts";

interface Pair {
  key: Buffer;
  value: Buffer;
}

const valueOf = ({ value }: Pair) => decodeValue(value, 0, value.length);
const keyOf = ({ key, value }: Pair) => lossyKeyIn(value, 0) ?? decodeKey(key, 0, key.length);

/** The shuffle of `testJob`: one map and one reducer, with the engine's own encoding and order. */
export class MemoryShuffle implements Sink {
  readonly copy = copyForShuffle;
  readonly #definition: AnyDefinition;
  readonly #space = new ByteSpace(Buffer.allocUnsafeSlow(MAX_LINE_BYTES));
  readonly #keys = new KeyEncoder(this.#space);
  readonly #values = new ValueEncoder(this.#space);
  readonly #pairs: Pair[] = [];
  /** In a job with a combiner, each key's one pair. */
  readonly #combined = new Map<string, Pair>();

  constructor(definition: AnyDefinition) {
    this.#definition = definition;
  }

  write(key: unknown, value: unknown): void {
    const { combine } = this.#definition;
    const keyBytes = this.#written(this.#keys.encode(key));
    const name = keyBytes.toString("latin1");
    const earlier = this.#combined.get(name);
    if (combine && earlier) {
      const combined = combine(valueOf(earlier), copyForShuffle(value));
      earlier.value = this.#written(this.#values.encode(combined, 0, lossyKeyIn(earlier.value, 0)));
      return;
    }
    const lossyKey = this.#keys.isLossy ? key : undefined;
    const pair = { key: keyBytes, value: this.#written(this.#values.encode(value, 0, lossyKey)) };
    this.#pairs.push(pair);
    if (combine) this.#combined.set(name, pair);
  }

  groups(): Groups {
    const pairs = this.#pairs.toSorted((a, b) => a.key.compare(b.key));
    const groupOf = ({ key }: Pair) => key.subarray(0, endOfGroup(key, 0, key.length, this.#definition.groupBy));
    let at = 0;
    let group: Buffer = Buffer.alloc(0);
    const groups: Groups = {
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

  #written(length: number): Buffer {
    return Buffer.copyBytesFrom(this.#space.bytes, 0, length);
  }
}
