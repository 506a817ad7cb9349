import { HowdahError } from "../../model/errors.ts";
import { isIntegerWritable, type WritableClass } from "../../model/record-formats.ts";
import { int64, toUnicode, type ByteString } from "../../records/byte-strings.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { getWritableSerializer } from "../typed-bytes/writables.ts";
import type { SequenceFileWriter } from "./writer.ts";

/** Writes the `index` file of a MapFile, which has the position in the `data` file of one key in every `interval`. */
export class MapFileIndex {
  readonly #file: SequenceFileWriter;
  readonly #keyClass: WritableClass;
  readonly #interval: number;
  #lastKey: ByteString | null = null;
  #lastEntryPosition = -1;
  #keysSinceEntry = Infinity;

  constructor(file: SequenceFileWriter, keyClass: WritableClass, interval: number) {
    this.#file = file;
    this.#keyClass = keyClass;
    this.#interval = interval;
  }

  /**
   * Takes the key of every record of the `data` file, and indexes one in every `interval`. Throws if a key is out of
   * order, because readers do a binary search of the index.
   */
  add(key: ByteString, position: number): Promise<void> | void {
    this.#checkOrder(key, this.#lastKey ?? key);
    this.#lastKey = key;
    this.#keysSinceEntry++;
    // All the records of a block have the block's position, which needs only one entry.
    if (this.#keysSinceEntry < this.#interval || position === this.#lastEntryPosition) return;
    this.#keysSinceEntry = 0;
    this.#lastEntryPosition = position;
    return this.#file.append(getWritableSerializer(this.#keyClass).serialize(key), int64(position));
  }

  finish(): Promise<void> {
    return this.#file.finish();
  }

  #checkOrder(key: ByteString, lastKey: ByteString): void {
    const isOutOfOrder = isIntegerWritable(this.#keyClass) ? BigInt(key) < BigInt(lastKey) : key < lastKey;
    if (!isOutOfOrder) return;
    const quote = (payload: ByteString) =>
      quoteExcerpt(toUnicode(getWritableSerializer(this.#keyClass).show(payload)));
    throw new HowdahError(
      "BAD_RECORD",
      `A MapFile's keys must be in order, and ${quote(key)} follows ${quote(lastKey)}.`,
      {
        remedy:
          "Have the reducer print its keys in the order in which it gets them, or use SequenceFileOutputFormat.",
      },
    );
  }
}
