// A streaming task's part as a SequenceFile, or as a MapFile, which is a folder with the SequenceFiles `data` and
// `index`.

import { createHash } from "node:crypto";
import type { Codec } from "../../model/codecs.ts";
import {
  WRITABLE,
  type WritableClass,
  type WritableTypes,
  type SequenceFileOutput,
} from "../../model/record-formats.ts";
import { pairSink, type Pair } from "../../records/pairs.ts";
import type { Wasm } from "../../records/wasm.ts";
import { createBufferCompressor } from "../codecs/compressors.ts";
import type { PartFileContext, PartFileWriter } from "../interfaces/part-writer.ts";
import { getWritableSerializer, identityConversion } from "../typed-bytes/writables.ts";
import { SYNC_BYTES } from "./header.ts";
import { MapFileIndex } from "./map-file-index.ts";
import { SequenceFileWriter } from "./writer.ts";

interface OpenPart {
  data: SequenceFileWriter;
  index: MapFileIndex | null;
}

export async function createSequencePartWriter(
  wasm: Wasm,
  part: PartFileContext,
  format: SequenceFileOutput,
): Promise<PartFileWriter> {
  const types = format.serializedAs ?? part.types;
  const serializerFor = (writable: WritableClass) =>
    format.serializedAs ? identityConversion : getWritableSerializer(writable).serialize;
  const serializeKey = serializerFor(types.key);
  const serializeValue = serializerFor(types.value);

  // The files are created for the first record, so that a lazy output with no records has none.
  let opening: Promise<OpenPart> | undefined;
  const open = () => {
    opening ??= openPart(part, format, types);
    return opening;
  };
  const write = async (pairs: Pair[]) => {
    const { data, index } = await open();
    for (const [key, value] of pairs) {
      if (index) await index.add(key, data.position);
      const writing = data.append(serializeKey(key), serializeValue(value));
      if (writing) await writing;
    }
  };
  return {
    sink: pairSink(wasm, write),
    async finish() {
      if (part.output.lazy && !opening) return;
      const { data, index } = await open();
      await data.finish();
      await index?.finish();
    },
  };
}

async function openPart(
  part: PartFileContext,
  format: SequenceFileOutput,
  types: WritableTypes,
): Promise<OpenPart> {
  const { compression, compressionLevel } = part.output;
  const { indexInterval, blockBytes } = format;
  const createFile = async (suffix: string, fileTypes: WritableTypes, codec: Codec | null, inBlocks: boolean) => {
    // Hadoop's sync marker is random. A hash is as unlikely to occur in the data, and is the same in every attempt.
    const hash = createHash("sha256").update(part.identity + suffix);
    const sync = hash.digest().toString("latin1", 0, SYNC_BYTES);
    const level = codec === compression ? compressionLevel : undefined;
    const compress = codec && (await createBufferCompressor(codec, level));
    return new SequenceFileWriter(part.create(suffix), {
      types: fileTypes,
      codec,
      inBlocks,
      sync,
      compress,
      blockBytes,
    });
  };

  const inBlocks = compression !== null && format.compresses === "blocks";
  const data = await createFile(indexInterval ? "/data" : "", types, compression, inBlocks);
  if (!indexInterval) return { data, index: null };
  const indexFile = await createFile("/index", { ...types, value: WRITABLE.long }, "deflate", true);
  return { data, index: new MapFileIndex(indexFile, types.key, indexInterval) };
}
