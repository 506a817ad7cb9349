import { Counters } from "../model/counters.ts";
import type { AttemptEvent } from "../model/attempts/task-work.ts";
import type { SetupPhase } from "../model/attempts/phases.ts";

const REPORT_INTERVAL_MS = 100;

/** Settles once the news has left the process. */
export type SendAttemptEvent = (event: AttemptEvent) => Promise<void>;

/** An attempt's voice. A report is also its sign of life, so one is sent only when something has really happened. */
export class AttemptReporter {
  readonly counters = new Counters();
  fraction = 0;
  scratchBytes = 0;
  status = "";
  stderrTail = () => "";
  readonly #send: SendAttemptEvent;
  #phase: SetupPhase | undefined;
  #reportedAtMs = performance.now();
  #timer: NodeJS.Timeout | undefined;

  constructor(send: SendAttemptEvent) {
    this.#send = send;
  }

  /** Cheap enough to call for every buffer. It reads the clock because a long merge lets no timer fire. */
  reportProgress(): void {
    if (performance.now() - this.#reportedAtMs >= REPORT_INTERVAL_MS) this.#report();
    else this.#timer ??= setTimeout(() => this.#report(), REPORT_INTERVAL_MS).unref();
  }

  /** With undefined, its own work begins. It is told at once, since the worker times the phases. */
  enterPhase(phase: SetupPhase | undefined): void {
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
