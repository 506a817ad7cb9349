import { COUNTER } from "../../model/counters.ts";
import { KiB } from "../../model/limits.ts";
import { CODEC_SUFFIXES, WRITABLE, type WritableTypes } from "../../model/record-formats.ts";
import type { StreamingOutputSpec } from "../../model/spec.ts";
import type { ByteWriter, PendingOutput } from "../../storage/store.ts";
import { createRecordConverter } from "../typed-bytes/payload-conversion.ts";
import { discardingSink, textSink, type RecordSource } from "../../records/sources-and-sinks.ts";
import type { PartFileContext, PartFileWriter } from "../streams/part-writer.ts";
import type { Wasm } from "../../records/wasm.ts";
import { withByteCounter, type OutputReporter } from "./byte-counter.ts";

const WRITE_BYTES = 512 * KiB;

export interface StreamingPartOptions {
  output: StreamingOutputSpec;
  pending: PendingOutput;
  /** The task's index, which names the part. */
  index: number;
  types: WritableTypes;
  jobNonce: string;
  reporter: OutputReporter;
}

/** Writes the records of `source` as a streaming task's part file. Returns the number of records. */
export async function writePartFile(
  wasm: Wasm,
  { output, pending, index, types, jobNonce, reporter }: StreamingPartOptions,
  source: RecordSource,
): Promise<number> {
  const name = `part-${String(index).padStart(5, "0")}`;
  const opened: ByteWriter[] = [];
  const create: PartFileContext["create"] = (suffix, wrap = (file) => file) => {
    opened.push(wrap(withByteCounter(pending.create(name + suffix), reporter)));
    return opened.at(-1)!;
  };
  // A program that prints only keys gives no values, not empty ones.
  const writtenTypes = output.layout.parts === "key" ? { ...types, value: WRITABLE.null } : types;
  const { sink, recode, finish } = await createPartFileWriter(wasm, {
    output,
    types: writtenTypes,
    identity: jobNonce + name,
    create,
  });
  try {
    reporter.counters.add(COUNTER.bytesWritten, 0);
    await (recode?.(source) ?? source)(sink);
    await sink.drain();
    await finish?.();
    return wasm.kernels.sinkRecords(sink.address);
  } finally {
    await Promise.all(opened.map((file) => file.close()));
  }
}

async function createPartFileWriter(wasm: Wasm, part: PartFileContext): Promise<PartFileWriter> {
  const { format } = part.output;
  if (!format) return createTextPartWriter(wasm, part);
  if (format.kind === "nothing") return { sink: discardingSink(wasm) };
  return (await import("../sequence-file/part-writer.ts")).createSequencePartWriter(wasm, part, format);
}

/** As in Hadoop, a key or a value that is null is left out with its separator, and a record of two is no line. */
async function createTextPartWriter(wasm: Wasm, part: PartFileContext): Promise<PartFileWriter> {
  const { types, output } = part;
  const { compression, compressionLevel, layout, lazy } = output;
  const [hasKey, hasValue] = [
    types.key !== WRITABLE.null && layout.parts !== "value",
    types.value !== WRITABLE.null,
  ];
  const parts = hasKey && hasValue ? "both" : hasKey ? "key" : "value";
  const encode =
    compression &&
    (await (await import("../codecs/compressors.ts")).createFileCompressor(compression, compressionLevel));
  let file: ByteWriter | undefined;
  const open = () => (file ??= encode ? part.create(CODEC_SUFFIXES[compression], encode) : part.create(""));
  return {
    sink: textSink(wasm, { ...layout, parts }, WRITE_BYTES, (bytes) =>
      hasKey || hasValue ? open().write(bytes) : void open(),
    ),
    recode: createRecordConverter(wasm, types, "printed", parts, "the output"),
    finish: async () => (lazy ? file : open())?.finish(),
  };
}
