// The shuffle's own HTTP client, for GETs of a known length, which it reads straight into the caller's buffer.
//
// A general client allocates a buffer and runs a stream for every 16 KiB of TLS, which costs a reduce more CPU time
// than its merge does. Over TLS, this client takes less than half the CPU time of undici, and a third of that of
// node:http. The client understands only what a worker's server sends: a head, and then Content-Length bytes.

import { connect as connectPlain, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { deferred, type Deferred } from "../util/deferred.ts";
import { howdahError } from "../model/errors.ts";
import { KiB } from "../model/limits.ts";
import { hostOf } from "./addresses.ts";
import type { TlsOptions } from "./tls-trust.ts";

const MAX_CONNECTIONS = 4;
const MAX_HEAD_BYTES = 8 * KiB;
const STALL_TIMEOUT_MS = 15_000;

/** Each read is copied out at once, so all connections share one buffer. */
const sharedReadBuffer = Buffer.allocUnsafeSlow(256 * KiB);

interface Transfer {
  path: string;
  target: Buffer;
  result: Deferred<void>;
  /** The part of the response's head that has arrived, or null once the head is complete. */
  head: string | null;
  filled: number;
}

export class RangeClient {
  readonly #url: URL;
  readonly #token: string;
  readonly #tls: TlsOptions;
  readonly #queue: Transfer[] = [];
  /** The open connections, each with its current transfer, or undefined while it is idle. */
  readonly #sockets = new Map<Socket, Transfer | undefined>();

  constructor(url: string, token: string, tls: TlsOptions) {
    this.#url = new URL(url);
    this.#token = token;
    this.#tls = tls;
  }

  /** Fills all of `target`. Rejects with a `HowdahError` if the server refuses. */
  get(path: string, target: Buffer): Promise<void> {
    const result = deferred();
    this.#queue.push({ path, target, result, head: "", filled: 0 });
    this.#dispatch();
    return result.promise;
  }

  close(): void {
    for (const { result } of this.#queue.splice(0)) result.reject(new Error("it was closed"));
    for (const socket of this.#sockets.keys()) socket.destroy();
  }

  #dispatch(): void {
    if (this.#queue.length === 0) return;
    const [idle] = [...this.#sockets].find(([, transfer]) => !transfer) ?? [];
    if (!idle && this.#sockets.size === MAX_CONNECTIONS) return;
    const socket = idle ?? this.#connect();
    const transfer = this.#queue.shift()!;
    this.#sockets.set(socket, transfer);
    socket.write(
      `GET ${transfer.path} HTTP/1.1\r\nHost: ${this.#url.host}\r\nAuthorization: Bearer ${this.#token}\r\n\r\n`,
    );
  }

  #connect(): Socket {
    const isSecure = this.#url.protocol === "https:";
    const onread = {
      buffer: sharedReadBuffer,
      callback: (length: number) => this.#receive(socket, sharedReadBuffer.subarray(0, length)),
    };
    const options = { host: hostOf(this.#url.href), port: Number(this.#url.port || (isSecure ? 443 : 80)), onread };
    const socket: Socket = isSecure ? connectTls({ ...options, ...this.#tls }) : connectPlain(options);
    socket.setNoDelay();
    socket.setTimeout(STALL_TIMEOUT_MS, () => this.#drop(socket, new Error("it did not answer")));
    socket.on("error", (error) => this.#drop(socket, error));
    socket.on("close", () => this.#drop(socket, new Error("it closed the connection")));
    return socket;
  }

  /** Returns whether the socket should keep reading. */
  #receive(socket: Socket, bytes: Buffer): boolean {
    const transfer = this.#sockets.get(socket);
    try {
      if (!transfer) throw new Error("it spoke out of turn");
      const body = transfer.head === null ? bytes : consumeResponseHead(transfer, bytes);
      if (transfer.filled + body.length > transfer.target.length) throw new Error("it sent too much");
      transfer.filled += body.copy(transfer.target, transfer.filled);
    } catch (error) {
      this.#drop(socket, error);
      return false;
    }
    if (transfer.filled < transfer.target.length) return true;
    this.#sockets.set(socket, undefined);
    transfer.result.resolve();
    this.#dispatch();
    return true;
  }

  #drop(socket: Socket, reason: unknown): void {
    this.#sockets.get(socket)?.result.reject(reason);
    socket.destroy();
    if (this.#sockets.delete(socket)) this.#dispatch();
  }
}

/** Returns the bytes that follow the head. There are none until the head is complete. */
function consumeResponseHead(transfer: Transfer, bytes: Buffer): Buffer {
  const earlierText = transfer.head ?? "";
  const before = earlierText.length;
  const text = earlierText + bytes.toString("latin1", 0, MAX_HEAD_BYTES - before);
  const end = text.indexOf("\r\n\r\n");
  if (end < 0 && text.length === MAX_HEAD_BYTES) throw new Error("it does not answer as a worker does");
  transfer.head = end < 0 ? text : null;
  if (end < 0) return bytes.subarray(0, 0);
  const head = text.slice(0, end + 2);
  if (!head.startsWith("HTTP/1.1 200 "))
    throw howdahError("NOT_FOUND", `it answered ${head.slice(0, head.indexOf("\r"))}`, "");
  if (!head.toLowerCase().includes(`\r\ncontent-length: ${transfer.target.length}\r\n`))
    throw new Error("it sent another length");
  return bytes.subarray(end + 4 - before);
}
