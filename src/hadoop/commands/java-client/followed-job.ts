import { readCompletionEvents } from "../../../client/backend/attempt-source.ts";
import type { AcceptedJob, Backend } from "../../../client/backend/backend.ts";
import { isFinalState, type JobDetails } from "../../../model/job-status.ts";
import type { CompletionEvent } from "../../../protocol/api.ts";

/** A job that the driver has submitted. Hadoop's client polls, so its questions are answered from this copy. */
export class FollowedJob {
  readonly accepted: AcceptedJob;
  readonly events: CompletionEvent[] = [];
  /** Resolves when the job has ended and been released, or is no longer followed. It never rejects. */
  readonly ended: Promise<void>;
  readonly #warn: (text: string) => void;
  readonly #stopFollowing = new AbortController();
  #details: JobDetails;
  #error: unknown;
  #shownWarnings = 0;

  constructor(backend: Backend, accepted: AcceptedJob, details: JobDetails, warn: (text: string) => void) {
    this.accepted = accepted;
    this.#details = details;
    this.#warn = warn;
    this.ended = this.#follow(backend).catch((error: unknown) => {
      this.#error = error;
    });
  }

  /** Throws if the job could not be followed, as when the user's token has been revoked. */
  get details(): JobDetails {
    if (this.#error) throw this.#error;
    return this.#details;
  }

  stopFollowing(): void {
    this.#stopFollowing.abort();
  }

  async #follow(backend: Backend): Promise<void> {
    const { id } = this.accepted.job;
    const { signal } = this.#stopFollowing;
    // Hadoop's client stops reading events once it has seen the job end, so the end is held back until all are here.
    const onProgress = (details: JobDetails) => {
      if (!isFinalState(details.state)) this.#update(details);
    };
    try {
      const [end] = await Promise.all([backend.wait(id, { signal, onProgress }), this.#readEvents(backend)]);
      this.#update(end);
    } finally {
      this.stopFollowing();
      await this.accepted.release();
    }
  }

  async #readEvents(backend: Backend): Promise<void> {
    const options = { follow: true, signal: this.#stopFollowing.signal };
    for await (const event of readCompletionEvents(backend.attemptsOf(this.accepted.job.id), options))
      this.events.push(event);
  }

  #update(details: JobDetails): void {
    this.#details = details;
    for (const warning of details.warnings.slice(this.#shownWarnings)) this.#warn(warning);
    this.#shownWarnings = details.warnings.length;
  }
}
