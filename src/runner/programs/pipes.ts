// The runner's ends of a program's named pipes. Open them before the program starts, and use them only afterwards.
//
// A socket is how Node waits on a pipe, but making one costs a good share of a short task. So each end uses plain
// reads and writes for as long as those will do.

import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { systemErrorCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";

const { O_NONBLOCK, O_RDONLY, O_WRONLY } = constants;
const PIPE_BYTES = 64 * KiB;
const POLL_MS = 25;

export class PipeWriter {
  readonly path: string;
  readonly #fd: number;
  #socket: Socket | undefined;
  #ended = false;
  #reopenTimer: NodeJS.Timeout | undefined;
  /** Called when the pipe is first full. */
  onFull = (): void => {};

  constructor(path: string) {
    this.path = path;
    const reader = openSync(path, O_RDONLY | O_NONBLOCK); // A pipe cannot be opened for writing without a reader.
    try {
      this.#fd = openSync(path, O_WRONLY | O_NONBLOCK);
    } finally {
      closeSync(reader);
    }
  }

  /** Resolves to false if nobody reads the pipe any more. */
  write(bytes: Uint8Array): Promise<boolean> {
    if (this.#ended) return Promise.resolve(false);
    if (!this.#socket) {
      try {
        bytes = bytes.subarray(writeSync(this.#fd, bytes));
        if (bytes.length === 0) return Promise.resolve(true);
      } catch {
        // The socket waits if the pipe is full, and fails if it is broken.
      }
      this.onFull();
    }
    this.#socket ??= new Socket({ fd: this.#fd, readable: false }).on("error", () => {});
    const socket = this.#socket;
    return new Promise((resolve) => socket.write(bytes, (error) => resolve(!error && !this.#ended)));
  }

  /**
   * A program that opens /dev/stdin after this would wait forever for a writer, so a timer keeps opening the pipe
   * briefly.
   */
  end(): void {
    if (this.#ended) return;
    this.#ended = true;
    if (this.#socket) this.#socket.destroy();
    else closeSync(this.#fd);
    this.#reopenTimer = setInterval(() => {
      const hasReader = this.#reopenBriefly();
      if (!hasReader) clearInterval(this.#reopenTimer);
    }, POLL_MS);
  }

  close(): void {
    this.end();
    clearInterval(this.#reopenTimer);
  }

  /** Returns whether the pipe still has a reader. */
  #reopenBriefly(): boolean {
    try {
      closeSync(openSync(this.path, O_WRONLY | O_NONBLOCK));
      return true;
    } catch {
      return false;
    }
  }
}

export class PipeReader implements ByteSource {
  readonly path: string;
  readonly #fd: number;
  readonly #connectAfterMs: number;
  readonly #endOfStream = deferred();
  /** Allocated together with the socket. */
  #socketBuffer!: Buffer;
  #socket: Socket | undefined;
  /** Bytes that arrived while nobody was reading. The socket is paused until they are taken. */
  #bufferedBytes = 0;
  #pendingRead: { into: Uint8Array; result: Deferred<number> } | null = null;
  #state: "open" | "cutOff" | "ended" | "closed" = "open";
  #connectTimer: NodeJS.Timeout | undefined;
  #pollTimer: NodeJS.Timeout | undefined;

  /**
   * A program that ends within `connectAfterMs` is read without a socket. A program that fills its pipe waits that
   * long, once.
   */
  constructor(path: string, connectAfterMs: number) {
    this.path = path;
    this.#connectAfterMs = connectAfterMs;
    this.#fd = openSync(path, O_RDONLY | O_NONBLOCK);
  }

  /** Resolves once the stream was read to its end, or closed. */
  get endOfStream(): Promise<void> {
    return this.#endOfStream.promise;
  }

  /** Whether the reader has passed on all that arrived, and waits for more. */
  get isWaitingForData(): boolean {
    return this.#pendingRead !== null;
  }

  /** `into` must have room for 64 KiB. */
  async read(into: Uint8Array): Promise<number> {
    if (this.#state === "closed") throw new Error("the pipe was closed");
    if (this.#bufferedBytes > 0) {
      const length = this.#socketBuffer.copy(into, 0, 0, this.#bufferedBytes);
      this.#bufferedBytes = 0;
      return length;
    }
    if (this.#state === "ended") return 0;
    const result = deferred<number>();
    this.#pendingRead = { into, result };
    this.#socket?.resume();
    if (this.#state === "cutOff" || (this.#pollTimer && !this.#socket)) this.#poll();
    if (this.#pendingRead && !this.#socket)
      this.#connectTimer ??= setTimeout(() => this.switchToSocket(), this.#connectAfterMs);
    return result.promise;
  }

  switchToSocket(): void {
    if (this.#state === "open") this.#socket ??= this.#connect().resume();
  }

  /** macOS sends no event when a named pipe's last writer leaves, so once that is likely, reads also poll. */
  startPollingForEnd(): void {
    if (this.#state !== "open") return;
    this.#pollTimer ??= setInterval(() => this.#poll(), POLL_MS);
    this.#poll();
  }

  /** Ends the stream after the bytes that are in the pipe now, whoever still holds its other end. */
  endAfterBufferedBytes(): void {
    if (this.#state !== "open") return;
    this.#state = "cutOff";
    this.#poll();
  }

  close(): void {
    this.#state = "closed";
    this.#endOfStream.resolve();
    clearTimeout(this.#connectTimer);
    clearInterval(this.#pollTimer);
    this.#pendingRead?.result.reject(new Error("the pipe was closed"));
    if (this.#socket) this.#socket.destroy();
    else closeSync(this.#fd);
  }

  #connect(): Socket {
    this.#socketBuffer = Buffer.allocUnsafeSlow(PIPE_BYTES);
    const callback = (length: number) => {
      if (this.#pendingRead) this.#completeRead(this.#socketBuffer.copy(this.#pendingRead.into, 0, 0, length));
      else this.#bufferedBytes = length;
      return this.#bufferedBytes === 0;
    };
    const options = { fd: this.#fd, writable: false, onread: { buffer: this.#socketBuffer, callback } };
    return new Socket(options)
      .on("end", () => this.#completeRead(0))
      .on("error", (error) => this.#pendingRead?.result.reject(error));
  }

  #poll(): void {
    if (!this.#pendingRead || this.#socket?.destroyed) return;
    try {
      this.#completeRead(readSync(this.#fd, this.#pendingRead.into));
    } catch (error) {
      if (systemErrorCode(error) !== "EAGAIN") this.#pendingRead.result.reject(error);
      else if (this.#state === "cutOff") this.#completeRead(0);
    }
  }

  #completeRead(length: number): void {
    if (length === 0 && this.#state !== "closed") {
      this.#state = "ended";
      this.#endOfStream.resolve();
    }
    this.#pendingRead?.result.resolve(length);
    this.#pendingRead = null;
  }
}
