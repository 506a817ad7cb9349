import { Counters } from "../model/counters.ts";
import type { AttemptEvent } from "../model/attempts/task-work.ts";
import type { SetupPhase } from "../model/attempts/phases.ts";

import { deferred } from "../util/deferred.ts";

const REPORT_INTERVAL_MS = 100;
/** A request to commit is repeated, because another attempt may hold the grant, or the tracker may be restarting. */
const COMMIT_REQUEST_INTERVAL_MS = 500;

/** Sends an event to the worker. The promise settles once the event has left this process. */
export type SendAttemptEvent = (event: AttemptEvent) => Promise<void>;

/**
 * Reports an attempt's progress, warnings and stderr to its worker, like Hadoop's Reporter. A report resets the
 * attempt's silence timeout, so one is sent only when the attempt has really done something.
 */
export class AttemptReporter {
  readonly counters = new Counters();
  /** How much of its work the attempt has done, from 0 to 1. */
  fraction = 0;
  scratchBytes = 0;
  /** The program's last status line. */
  status = "";
  /** Returns the end of the attempt's stderr, which the worker shows if it has to kill the attempt. */
  stderrTail = () => "";
  readonly #send: SendAttemptEvent;
  readonly #commitGrant = deferred();
  #commitRequestTimer: NodeJS.Timeout | undefined;
  #phase: SetupPhase | undefined;
  #reportedAtMs = performance.now();
  #timer: NodeJS.Timeout | undefined;

  constructor(send: SendAttemptEvent) {
    this.#send = send;
  }

  /**
   * Sends a report, at most once in each interval, and is cheap enough to call for every buffer. A timer alone would
   * not do, because a long merge never yields to the event loop.
   */
  reportProgress(): void {
    if (performance.now() - this.#reportedAtMs >= REPORT_INTERVAL_MS) this.#report();
    else this.#timer ??= setTimeout(() => this.#report(), REPORT_INTERVAL_MS).unref();
  }

  /** Reports a set-up phase at once, since the worker times the phases. `undefined` means that the real work begins. */
  enterPhase(phase: SetupPhase | undefined): void {
    this.#phase = phase;
    this.#report();
  }

  warn(text: string): void {
    void this.#send({ kind: "warning", text });
  }

  /** `bytes` is a Latin-1 string, with one character for each byte. */
  showStderr(bytes: string): Promise<void> {
    return this.#send({ kind: "stderr", bytes });
  }

  /** Resolves once the tracker has durably chosen this attempt as the one of its task that may commit. */
  async waitForCommitGrant(): Promise<void> {
    const request = () => {
      void this.#send({ kind: "commitRequested" });
      this.reportProgress();
    };
    this.#commitRequestTimer ??= setInterval(request, COMMIT_REQUEST_INTERVAL_MS);
    request();
    await this.#commitGrant.promise;
    clearInterval(this.#commitRequestTimer);
  }

  grantCommit(): void {
    this.#commitGrant.resolve();
  }

  /** Stops all reports that are waiting to be sent. */
  close(): void {
    clearInterval(this.#commitRequestTimer);
    this.#cancelPendingReport();
  }

  #cancelPendingReport(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #report(): void {
    this.#cancelPendingReport();
    this.#reportedAtMs = performance.now();
    const { fraction, scratchBytes, status } = this;
    void this.#send({
      kind: "progress",
      progress: { fraction, scratchBytes, status, stderrTail: this.stderrTail(), phase: this.#phase },
    });
  }
}
