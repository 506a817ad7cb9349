import { errorFromFailure, toFailure } from "../../model/errors.ts";
import type { ByteWriter } from "../../storage/store.ts";
import { reportBytesWritten, type OutputReporter } from "./byte-counter.ts";

/** Writes the files of one TypeScript task, one at a time. Writes are queued, because `emit` cannot wait for them. */
export class PartFileManager {
  readonly #create: (name: string) => ByteWriter;
  readonly #reporter: OutputReporter;
  #file: ByteWriter | undefined;
  #pendingWrite: Promise<void> | void = undefined;
  /**
   * The first I/O error. It is thrown through the job's code, which must not be blamed for it or be able to hide
   * it.
   */
  #failure: Error | undefined;

  constructor(create: (name: string) => ByteWriter, reporter: OutputReporter) {
    this.#create = create;
    this.#reporter = reporter;
  }

  /** Returns the function that takes a file's bytes. Its first call creates the file. */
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

  /** Records an I/O error, and returns the error to throw. */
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
