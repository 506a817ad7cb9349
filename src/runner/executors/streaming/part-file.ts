import { COUNTER } from "../../../model/counters.ts";
import { KiB } from "../../../model/limits.ts";
import { CODEC_SUFFIXES, WRITABLE, type WritableTypes } from "../../../model/record-formats.ts";
import type { MapReduceSpec, StreamingOutputSpec } from "../../../model/spec.ts";
import type { ByteWriter, PendingOutput } from "../../../storage/store.ts";
import { createRecordConverter } from "../../../formats/typed-bytes/payload-conversion.ts";
import {
  discardingSink,
  textSink,
  type RecordSink,
  type RecordSource,
} from "../../../records/sources-and-sinks.ts";
import type { AttemptReporter } from "../../attempt-reporter.ts";
import type { Wasm } from "../../../records/wasm.ts";
import type { AttemptContext } from "../../context.ts";

const WRITE_BYTES = 512 * KiB;

/** What a format of part files works from. */
export interface PartFileContext {
  output: StreamingOutputSpec;
  types: WritableTypes;
  /** The same for all attempts of a task, and for no other task of any job. */
  identity: string;
  /** `suffix` follows the part's name. What it returns is closed when the part ends, however that is. */
  create(suffix: string, wrap?: (file: ByteWriter) => ByteWriter): ByteWriter;
}

export interface PartFileWriter {
  /** Takes the records of a source that has passed through `recode`. */
  sink: RecordSink;
  recode?: (source: RecordSource) => RecordSource;
  finish?: () => Promise<void>;
}

/** Writes what `fill` pours as a task's part file. Returns the number of records. */
export async function writePartFile(
  { spec: { output }, job, reporter }: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
  { pending, index, types }: { pending: PendingOutput; index: number; types: WritableTypes },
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
    identity: job.nonce + name,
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
  return (await import("./sequence-part-writer.ts")).createSequencePartWriter(wasm, part, format);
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
    (await (
      await import("../../../formats/codecs/compressors.ts")
    ).createFileCompressor(compression, compressionLevel));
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

function withByteCounter(file: ByteWriter, reporter: AttemptReporter): ByteWriter {
  return {
    write(bytes) {
      reporter.counters.add(COUNTER.bytesWritten, bytes.length);
      reporter.reportProgress();
      return file.write(bytes);
    },
    finish: () => file.finish(),
    close: () => file.close(),
  };
}
