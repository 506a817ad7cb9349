import { COUNTER, type Counters } from "../../model/counters.ts";
import type { ByteWriter } from "../../storage/store.ts";

/** The part of a task's reporter that the writers of its output use. */
export interface OutputReporter {
  counters: Counters;
  reportProgress(): void;
}

export function reportBytesWritten(reporter: OutputReporter, bytes: number): void {
  reporter.counters.add(COUNTER.bytesWritten, bytes);
  reporter.reportProgress();
}

/** Wraps a file so that each write to it is counted and reported as progress. */
export function withByteCounter(file: ByteWriter, reporter: OutputReporter): ByteWriter {
  return {
    write(bytes) {
      reportBytesWritten(reporter, bytes.length);
      return file.write(bytes);
    },
    finish: () => file.finish(),
    close: () => file.close(),
  };
}
