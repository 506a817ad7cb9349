import { Console } from "node:console";
import { Writable } from "node:stream";
import { KiB } from "../../../model/limits.ts";
import type { AttemptReporter } from "../../attempt-reporter.ts";

const SEND_BYTES = 64 * KiB;
const TAIL_BYTES = 2 * KiB;
/** How long output may wait, so that many small writes are sent as one message. */
const LINGER_MS = 50;

/**
 * Replaces the process's stdout, stderr and console. All that a job prints becomes its attempt's stderr, since stdout
 * is for results.
 */
export class CapturedConsole {
  #reporter: AttemptReporter | null = null;
  /** The bytes that have not been sent yet, as a Latin-1 string. */
  #buffered = "";
  #tail = "";
  #sentAtMs = 0;
  #sending: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor() {
    const write = (chunk: Buffer, _encoding: unknown, done: () => void) => {
      this.#append(chunk);
      done();
    };
    const stream = new Writable({ write });
    for (const name of ["stdout", "stderr"]) Object.defineProperty(process, name, { value: stream });
    Object.assign(console, new Console(stream));
  }

  /** Sends further output to an attempt's reporter, or with null, drops it. */
  redirectTo(reporter: AttemptReporter | null): void {
    this.#reporter = reporter;
    this.#tail = "";
    if (reporter) reporter.stderrTail = () => Buffer.from(this.#tail, "latin1").toString().trimEnd();
  }

  /** Sends what is buffered. Returns a promise only if something was sent since the last call, for backpressure. */
  flush(): Promise<void> | undefined {
    this.#send();
    const sending = this.#sending;
    this.#sending = undefined;
    return sending;
  }

  /** Output after a pause is sent at once, because the job's code may hang next and never let a timer fire. */
  #append(chunk: Buffer): void {
    if (!this.#reporter) return;
    this.#buffered += chunk.toString("latin1");
    if (this.#buffered.length >= SEND_BYTES || performance.now() - this.#sentAtMs > LINGER_MS) this.#send();
    else this.#timer ??= setTimeout(() => this.#send(), LINGER_MS);
  }

  #send(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#buffered === "") return;
    this.#tail = (this.#tail + this.#buffered).slice(-TAIL_BYTES);
    this.#sending = this.#reporter?.showStderr(this.#buffered);
    this.#buffered = "";
    this.#sentAtMs = performance.now();
    this.#reporter?.reportProgress();
  }
}
