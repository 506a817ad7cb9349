import { Counters } from "../model/counters.ts";
import type { AttemptNews } from "../protocol/messages.ts";
import type { Prelude } from "../model/phases.ts";

const REPORT_EVERY_MS = 100;

/** Settles once the news has left the process. */
export type SendNews = (news: AttemptNews) => Promise<void>;

/** An attempt's voice. A report is also its sign of life, so one is sent only when something has really happened. */
export class Reporter {
  readonly counters = new Counters();
  fraction = 0;
  scratchBytes = 0;
  status = "";
  stderrTail = () => "";
  readonly #send: SendNews;
  #phase: Prelude | undefined;
  #reportedAtMs = performance.now();
  #timer: NodeJS.Timeout | undefined;

  constructor(send: SendNews) {
    this.#send = send;
  }

  /** Cheap enough to call for every buffer. It reads the clock because a long merge lets no timer fire. */
  touch(): void {
    if (performance.now() - this.#reportedAtMs >= REPORT_EVERY_MS) this.#report();
    else this.#timer ??= setTimeout(() => this.#report(), REPORT_EVERY_MS).unref();
  }

  /** With undefined, its own work begins. It is told at once, since the worker times the phases. */
  enter(phase: Prelude | undefined): void {
    this.#phase = phase;
    this.#report();
  }

  warn(text: string): void {
    void this.#send({ kind: "warning", text });
  }

  showStderr(bytes: string): Promise<void> {
    return this.#send({ kind: "stderr", bytes });
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #report(): void {
    this.close();
    this.#reportedAtMs = performance.now();
    const { fraction, scratchBytes, status } = this;
    void this.#send({
      kind: "progress",
      progress: { fraction, scratchBytes, status, stderrTail: this.stderrTail(), phase: this.#phase },
    });
  }
}
