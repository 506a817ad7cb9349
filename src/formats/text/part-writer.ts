// A streaming task's part as lines of text, as Hadoop's TextOutputFormat writes it.

import { CODECS } from "../../model/codecs.ts";
import { KiB } from "../../model/limits.ts";
import { WRITABLE } from "../../model/record-formats.ts";
import { textSink } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { ByteWriter } from "../../storage/store.ts";
import { createFileCompressor } from "../codecs/compressors.ts";
import type { PartFileContext, PartFileWriter } from "../interfaces/part-writer.ts";
import { createRecordConverter } from "../typed-bytes/payload-conversion.ts";

const WRITE_BYTES = 512 * KiB;

/** As in Hadoop, a null key or value is left out with its separator, and nothing is written if both are null. */
export async function createTextPartWriter(wasm: Wasm, part: PartFileContext): Promise<PartFileWriter> {
  const { types } = part;
  const { compression, compressionLevel, layout, lazy } = part.output;
  const hasKey = types.key !== WRITABLE.null && layout.parts !== "value";
  const hasValue = types.value !== WRITABLE.null;
  const parts = choosePrintedParts(hasKey, hasValue);
  const suffix = compression ? CODECS[compression].suffix : "";
  const compress = compression ? await createFileCompressor(compression, compressionLevel) : undefined;

  // The file is created for the first record, so that a lazy output with no records has none.
  let file: ByteWriter | undefined;
  const open = () => {
    file ??= part.create(suffix, compress);
    return file;
  };
  return {
    sink: textSink(wasm, { ...layout, parts }, WRITE_BYTES, (bytes) => {
      const opened = open();
      return hasKey || hasValue ? opened.write(bytes) : undefined;
    }),
    recode: createRecordConverter(wasm, types, "printed", parts, "the output"),
    async finish() {
      if (lazy && !file) return;
      await open().finish();
    },
  };
}

function choosePrintedParts(hasKey: boolean, hasValue: boolean): "key" | "value" | "both" {
  if (!hasKey) return "value";
  return hasValue ? "both" : "key";
}
