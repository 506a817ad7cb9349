import { createHash } from "node:crypto";
import { HowdahError } from "../../model/errors.ts";
import {
  isIntegerWritable,
  WRITABLE,
  type Codec,
  type WritableTypes,
  type SequenceFileOutput,
} from "../../model/record-formats.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { int64, toUnicode, type ByteString } from "../../records/byte-strings.ts";
import { pairSink, type Pair } from "../../records/pairs.ts";
import { SYNC_BYTES } from "./header.ts";
import { SequenceFileWriter } from "./writer.ts";
import { getWritableSerializer, identityConversion } from "../typed-bytes/writables.ts";
import { createBufferCompressor } from "../codecs/compressors.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { PartFileContext, PartFileWriter } from "../streams/part-writer.ts";

/** A part that is a SequenceFile, or a MapFile: a folder of two. */
export async function createSequencePartWriter(
  wasm: Wasm,
  part: PartFileContext,
  format: SequenceFileOutput,
): Promise<PartFileWriter> {
  const { compression, compressionLevel, lazy } = part.output;
  const { serializedAs, indexInterval, blockBytes } = format;
  const types = serializedAs ?? part.types;
  const [serializeKey, serializeValue] = [types.key, types.value].map((writable) =>
    serializedAs ? identityConversion : getWritableSerializer(writable).serialize,
  );

  const create = async (suffix: string, ofTypes: WritableTypes, codec: Codec | null, inBlocks: boolean) => {
    // Hadoop's is random. This one is as unlikely to occur in the data, and every attempt writes the same bytes.
    const sync = createHash("sha256")
      .update(part.identity + suffix)
      .digest()
      .toString("latin1", 0, SYNC_BYTES);
    const encode =
      codec && (await createBufferCompressor(codec, codec === compression ? compressionLevel : undefined));
    return new SequenceFileWriter(part.create(suffix), {
      types: ofTypes,
      codec,
      inBlocks,
      sync,
      encode,
      blockBytes,
    });
  };
  const open = async () => ({
    data: await create(
      indexInterval ? "/data" : "",
      types,
      compression,
      !!compression && format.compresses === "blocks",
    ),
    index: indexInterval
      ? new MapFileIndex(
          await create("/index", { ...types, value: WRITABLE.long }, "deflate", true),
          types,
          indexInterval,
        )
      : null,
  });

  let files: ReturnType<typeof open> | undefined;
  const write = async (pairs: Pair[]) => {
    const { data, index } = await (files ??= open());
    for (const [key, value] of pairs) {
      if (index) await index.add(key, data.position);
      const writing = data.append(serializeKey!(key), serializeValue!(value));
      if (writing) await writing;
    }
  };
  return {
    sink: pairSink(wasm, write),
    async finish() {
      const { data, index } = (await (lazy ? files : (files ??= open()))) ?? {};
      await data?.finish();
      await index?.file.finish();
    },
  };
}

/** Says for some keys where in the data to look for them. That works only if all keys are in order. */
class MapFileIndex {
  readonly file: SequenceFileWriter;
  readonly #keyType: string;
  readonly #interval: number;
  #lastKey: ByteString | null = null;
  #lastPosition = -1;
  #keysSinceEntry = Infinity;

  constructor(file: SequenceFileWriter, { key }: WritableTypes, interval: number) {
    this.file = file;
    this.#keyType = key;
    this.#interval = interval;
  }

  add(key: ByteString, position: number): Promise<void> | void {
    const { serialize, show } = getWritableSerializer(this.#keyType);
    const last = this.#lastKey ?? key;
    if (isIntegerWritable(this.#keyType) ? BigInt(key) < BigInt(last) : key < last) {
      const [shown, shownLast] = [key, last].map((each) => quoteExcerpt(toUnicode(show(each))));
      throw new HowdahError("BAD_RECORD", `A MapFile's keys must be in order, and ${shown} follows ${shownLast}.`, {
        remedy:
          "Have the reducer print its keys in the order in which it gets them, or use SequenceFileOutputFormat.",
      });
    }
    this.#lastKey = key;
    // All records of a block have its position.
    if (++this.#keysSinceEntry < this.#interval || position === this.#lastPosition) return;
    [this.#keysSinceEntry, this.#lastPosition] = [0, position];
    return this.file.append(serialize(key), int64(position));
  }
}
