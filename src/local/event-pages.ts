import type { AttemptPage, EventPageOptions } from "../client/backend/attempt-source.ts";
import { MAX_PAGE_ITEMS } from "../model/limits.ts";
import type { AttemptId } from "../model/ids.ts";
import type { AttemptInfo, CompletionStatus } from "../protocol/api.ts";

/** A completion event that names its attempt. */
export interface LocalCompletionEvent {
  attempt: AttemptId;
  status: CompletionStatus;
}

/** The state of a local job's attempts, from which `pollEventPages` makes pages. */
export interface LocalAttemptState {
  readonly events: readonly LocalCompletionEvent[];
  /** Whether the job has ended, so that no event will be added. */
  readonly hasEnded: boolean;
  /** Brings the state up to date, including the sizes of the logs. */
  refresh(): void;
  describe(attempt: AttemptId): AttemptInfo;
  /** Describes the maps and reduces that are running. */
  describeRunning(): AttemptInfo[];
  /** Resolves when the state may have changed. */
  nextChange(): Promise<void>;
}

/** Implements `AttemptSource.eventPages` for a local job. */
export async function* pollEventPages(
  state: LocalAttemptState,
  { from, follow, signal }: EventPageOptions,
): AsyncGenerator<AttemptPage> {
  let nextEvent = from;
  for (;;) {
    signal?.throwIfAborted();
    // Nothing is awaited between the refresh and the page, so an attempt that has ended comes with its final sizes.
    state.refresh();
    const { hasEnded } = state;
    const events = state.events
      .slice(nextEvent, nextEvent + MAX_PAGE_ITEMS)
      .map(({ attempt, status }, position) => ({
        number: nextEvent + position,
        status,
        attempt: state.describe(attempt),
      }));
    const nextChange = follow && !hasEnded ? state.nextChange() : null;
    yield { events, running: state.describeRunning() };
    nextEvent += events.length;
    if (events.length === MAX_PAGE_ITEMS) continue;
    if (!nextChange) return;
    await nextChange;
  }
}
