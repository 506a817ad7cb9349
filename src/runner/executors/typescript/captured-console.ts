import { Console } from "node:console";
import { Writable } from "node:stream";
import { KiB } from "../../../model/limits.ts";
import type { Reporter } from "../../reporter.ts";

const SEND_BYTES = 64 * KiB;
const TAIL_BYTES = 2 * KiB;
const LINGER_MS = 50;

/** Makes all that a job prints its attempt's stderr, since stdout is for results. */
export class CapturedConsole {
  #reporter: Reporter | null = null;
  /** One character for each byte. */
  #held = "";
  #tail = "";
  #sentAtMs = 0;
  #sending: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor() {
    const write = (chunk: Buffer, _encoding: unknown, done: () => void) => {
      this.#take(chunk);
      done();
    };
    const stream = new Writable({ write });
    for (const name of ["stdout", "stderr"]) Object.defineProperty(process, name, { value: stream });
    Object.assign(console, new Console(stream));
  }

  showTo(reporter: Reporter | null): void {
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
  #take(chunk: Buffer): void {
    if (!this.#reporter) return;
    this.#held += chunk.toString("latin1");
    if (this.#held.length >= SEND_BYTES || performance.now() - this.#sentAtMs > LINGER_MS) this.#send();
    else this.#timer ??= setTimeout(() => this.#send(), LINGER_MS);
  }

  #send(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#held === "") return;
    this.#tail = (this.#tail + this.#held).slice(-TAIL_BYTES);
    [this.#sending, this.#held, this.#sentAtMs] = [this.#reporter?.showStderr(this.#held), "", performance.now()];
    this.#reporter?.touch();
  }
}
