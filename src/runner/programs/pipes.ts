// The runner's ends of a program's named pipes. Open them before the program starts, and use them only afterwards.
//
// A socket is how Node waits on a pipe, but making one costs a good share of a short task. So each end uses plain
// reads and writes for as long as those will do.

import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { systemCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/streams.ts";

const { O_NONBLOCK, O_RDONLY, O_WRONLY } = constants;
const PIPE_BYTES = 64 * KiB;
const POLL_MS = 25;

export class PipeWriter {
  readonly path: string;
  readonly #fd: number;
  #socket: Socket | undefined;
  #ended = false;
  #waker: NodeJS.Timeout | undefined;
  /** Called when the pipe is first full. */
  onFull = (): void => {};

  constructor(path: string) {
    this.path = path;
    const reader = openSync(path, O_RDONLY | O_NONBLOCK); // Without one, the other end cannot be opened.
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
    const socket = (this.#socket ??= new Socket({ fd: this.#fd, readable: false }).on("error", () => {}));
    return new Promise((resolve) => socket.write(bytes, (error) => resolve(!error && !this.#ended)));
  }

  /** A program that opens /dev/stdin after this would wait for a writer for ever, so one keeps looking in. */
  end(): void {
    if (this.#ended) return;
    this.#ended = true;
    if (this.#socket) this.#socket.destroy();
    else closeSync(this.#fd);
    this.#waker = setInterval(() => this.#hasReader() || clearInterval(this.#waker), POLL_MS);
  }

  close(): void {
    this.end();
    clearInterval(this.#waker);
  }

  #hasReader(): boolean {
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
  readonly #hangUp = deferred();
  /** Made with the socket. */
  #arrivals!: Buffer;
  #socket: Socket | undefined;
  /** Bytes that arrived while nobody was reading. The socket is paused until they are taken. */
  #held = 0;
  #waiting: { into: Uint8Array; result: Deferred<number> } | null = null;
  #state: "open" | "cutOff" | "ended" | "closed" = "open";
  #connector: NodeJS.Timeout | undefined;
  #poller: NodeJS.Timeout | undefined;

  /** A program that ends within `connectAfterMs` is read without a socket. One that fills its pipe waits that long, once. */
  constructor(path: string, connectAfterMs: number) {
    this.path = path;
    this.#connectAfterMs = connectAfterMs;
    this.#fd = openSync(path, O_RDONLY | O_NONBLOCK);
  }

  /** Resolves once the stream was read to its end, or closed. */
  get hungUp(): Promise<void> {
    return this.#hangUp.promise;
  }

  /** Whether it has passed on all that came, and waits for more. */
  get starved(): boolean {
    return this.#waiting !== null;
  }

  /** `into` must have room for 64 KiB. */
  async read(into: Uint8Array): Promise<number> {
    if (this.#state === "closed") throw new Error("the pipe was closed");
    if (this.#held > 0) {
      const length = this.#arrivals.copy(into, 0, 0, this.#held);
      this.#held = 0;
      return length;
    }
    if (this.#state === "ended") return 0;
    const result = deferred<number>();
    this.#waiting = { into, result };
    this.#socket?.resume();
    if (this.#state === "cutOff" || (this.#poller && !this.#socket)) this.#poll();
    if (this.#waiting && !this.#socket)
      this.#connector ??= setTimeout(() => this.expectMuch(), this.#connectAfterMs);
    return result.promise;
  }

  expectMuch(): void {
    if (this.#state === "open") this.#socket ??= this.#connect().resume();
  }

  /** macOS sends no event when a named pipe's last writer leaves, so once that is likely, reads also poll. */
  expectEnd(): void {
    if (this.#state !== "open") return;
    this.#poller ??= setInterval(() => this.#poll(), POLL_MS);
    this.#poll();
  }

  /** Ends the stream after the bytes that are in the pipe now, whoever still holds its other end. */
  cutOff(): void {
    if (this.#state !== "open") return;
    this.#state = "cutOff";
    this.#poll();
  }

  close(): void {
    this.#state = "closed";
    this.#hangUp.resolve();
    clearTimeout(this.#connector);
    clearInterval(this.#poller);
    this.#waiting?.result.reject(new Error("the pipe was closed"));
    if (this.#socket) this.#socket.destroy();
    else closeSync(this.#fd);
  }

  #connect(): Socket {
    this.#arrivals = Buffer.allocUnsafeSlow(PIPE_BYTES);
    const callback = (length: number) => {
      if (this.#waiting) this.#deliver(this.#arrivals.copy(this.#waiting.into, 0, 0, length));
      else this.#held = length;
      return this.#held === 0;
    };
    const options = { fd: this.#fd, writable: false, onread: { buffer: this.#arrivals, callback } };
    return new Socket(options)
      .on("end", () => this.#deliver(0))
      .on("error", (error) => this.#waiting?.result.reject(error));
  }

  #poll(): void {
    if (!this.#waiting || this.#socket?.destroyed) return;
    try {
      this.#deliver(readSync(this.#fd, this.#waiting.into));
    } catch (error) {
      if (systemCode(error) !== "EAGAIN") this.#waiting.result.reject(error);
      else if (this.#state === "cutOff") this.#deliver(0);
    }
  }

  #deliver(length: number): void {
    if (length === 0 && this.#state !== "closed") {
      this.#state = "ended";
      this.#hangUp.resolve();
    }
    this.#waiting?.result.resolve(length);
    this.#waiting = null;
  }
}
