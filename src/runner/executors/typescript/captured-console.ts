import { Console } from "node:console";
import { Writable } from "node:stream";
import { KiB } from "../../../model/limits.ts";
import type { AttemptReporter } from "../../attempt-reporter.ts";

const SEND_BYTES = 64 * KiB;
const TAIL_BYTES = 2 * KiB;
const LINGER_MS = 50;

/** Makes all that a job prints its attempt's stderr, since stdout is for results. */
export class CapturedConsole {
  #reporter: AttemptReporter | null = null;
  /** One character for each byte. */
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

  redirectTo(reporter: AttemptReporter | null): void {
    this.#reporter = reporter;
    this.#tail = "";
    if (reporter) reporter.stderrTail = () => Buffer.from(this.#tail, "latin1").toString().trimEnd();
  }

  /** Returns a promise only while something is on its way. */
  flush(): Promise<void> | undefined {
    this.#send();
    const sending = this.#sending;
    this.#sending = undefined;
    return sending;
  }

  /** A line that comes alone goes at once, since the code may hang next and let no timer fire. */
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
    [this.#sending, this.#buffered, this.#sentAtMs] = [
      this.#reporter?.showStderr(this.#buffered),
      "",
      performance.now(),
    ];
    this.#reporter?.reportProgress();
  }
}
