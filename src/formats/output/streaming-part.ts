import { COUNTER } from "../../model/counters.ts";
import { WRITABLE, type WritableTypes } from "../../model/record-formats.ts";
import type { StreamingOutputSpec } from "../../model/spec.ts";
import type { RecordSource } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { ByteWriter, PendingOutput } from "../../storage/store.ts";
import { createPartFileWriter } from "../format-table.ts";
import type { PartFileContext } from "../interfaces/part-writer.ts";
import { withByteCounter, type OutputReporter } from "./byte-counter.ts";
import { partNameOf } from "./part-name.ts";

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
  const name = partNameOf(index);
  const openFiles: ByteWriter[] = [];
  const create: PartFileContext["create"] = (suffix, wrap = (file) => file) => {
    const file = wrap(withByteCounter(pending.create(name + suffix), reporter));
    openFiles.push(file);
    return file;
  };
  // A program that prints only keys gives null values, not empty ones.
  const writtenTypes = output.layout.parts === "key" ? { ...types, value: WRITABLE.null } : types;
  const { sink, recode, finish } = await createPartFileWriter(wasm, {
    output,
    types: writtenTypes,
    identity: jobNonce + name,
    create,
  });
  try {
    // The counter is shown even if nothing is written.
    reporter.counters.add(COUNTER.bytesWritten, 0);
    const recodedSource = recode?.(source) ?? source;
    await recodedSource(sink);
    await sink.drain();
    await finish?.();
    return wasm.kernels.sinkRecords(sink.address);
  } finally {
    await Promise.all(openFiles.map((file) => file.close()));
  }
}
