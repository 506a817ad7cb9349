// The interface between a streaming task and the format in which it writes its part file.

import type { WritableTypes } from "../../model/record-formats.ts";
import type { StreamingOutputSpec } from "../../model/spec.ts";
import type { RecordSink, RecordSource } from "../../records/sources-and-sinks.ts";
import type { ByteWriter } from "../../storage/store.ts";

export interface PartFileContext {
  output: StreamingOutputSpec;
  types: WritableTypes;
  /** A text that all attempts of a task share, and that no other task of any job has. */
  identity: string;
  /** Creates a file with the part's name followed by `suffix`. The task closes the file, even after an error. */
  create(suffix: string, wrap?: (file: ByteWriter) => ByteWriter): ByteWriter;
}

export interface PartFileWriter {
  /** The sink for the task's records, once they have passed through `recode`. */
  sink: RecordSink;
  /** Converts keys and values to the form in which the format stores them. */
  recode?: (source: RecordSource) => RecordSource;
  finish?: () => Promise<void>;
}
