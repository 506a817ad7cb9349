import { errorFromFailure, toFailure } from "../../model/errors.ts";
import type { ByteWriter } from "../../storage/store.ts";
import { reportBytesWritten, type OutputReporter } from "./byte-counter.ts";

/** The files that one task writes, one at a time. */
export class PartFileManager {
  readonly #create: (name: string) => ByteWriter;
  readonly #reporter: OutputReporter;
  #file: ByteWriter | undefined;
  #pendingWrite: Promise<void> | void = undefined;
  /** An error passes through the job's code, which must neither be blamed for it nor get away with catching it. */
  #failure: Error | undefined;

  constructor(create: (name: string) => ByteWriter, reporter: OutputReporter) {
    this.#create = create;
    this.#reporter = reporter;
  }

  /** Returns what takes the file's bytes. The file is made by the first of them. */
  open(name: string): (bytes: Uint8Array) => void {
    return (bytes) => {
      reportBytesWritten(this.#reporter, bytes.length);
      try {
        this.#file ??= this.#create(name);
        const file = this.#file;
        this.#pendingWrite = this.#pendingWrite
          ? this.#pendingWrite.then(() => file.write(bytes))
          : file.write(bytes);
      } catch (error) {
        throw this.fail(error);
      }
    };
  }

  /** Notes an error of the disk's, and returns what to throw. */
  fail(error: unknown): Error {
    this.#failure ??= errorFromFailure(toFailure(error));
    return this.#failure;
  }

  throwIfFailed(): void {
    if (this.#failure) throw this.#failure;
  }

  async finishFile(): Promise<void> {
    await this.#pendingWrite;
    await this.#file?.finish();
    await this.close();
  }

  async close(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    this.#pendingWrite = undefined;
    await file?.close();
  }
}
