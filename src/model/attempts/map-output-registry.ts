// Where a job's map outputs are. The tracker tells each worker that runs a reduce, and the worker tells its runners.

import { deferred } from "../../util/deferred.ts";
import { taskIndexOf, type AttemptId } from "../ids.ts";

/** A map has an output, was given up and will have none, or has lost its output and must run again. */
export type MapCompletionEvent = { index: number } & (
  { state: "done"; attempt: AttemptId; worker: string } | { state: "abandoned" | "lost" }
);

export interface MapOutputUpdate {
  /** Whether this update replaces all earlier ones. */
  isSnapshot: boolean;
  events: MapCompletionEvent[];
  /** The addresses of the workers that the events name. */
  urls: [worker: string, url: string][];
}

export type MapOutputLocation = MapCompletionEvent & { state: "done" };

export class MapOutputRegistry {
  readonly urls = new Map<string, string>();
  readonly #endedMaps = new Map<number, MapCompletionEvent>();
  #sortedOutputs: MapOutputLocation[] | undefined;
  #nextChange = deferred();

  /** How many maps will not run again, as far as is known. */
  get endedCount(): number {
    return this.#endedMaps.size;
  }

  apply({ isSnapshot, events, urls }: MapOutputUpdate): void {
    this.#sortedOutputs = undefined;
    if (isSnapshot) this.#endedMaps.clear();
    for (const [worker, url] of urls) this.urls.set(worker, url);
    for (const event of events) {
      if (event.state === "lost") this.#endedMaps.delete(event.index);
      else this.#endedMaps.set(event.index, event);
    }
    this.#nextChange.resolve();
    this.#nextChange = deferred();
  }

  snapshot(): MapOutputUpdate {
    return { isSnapshot: true, events: [...this.#endedMaps.values()], urls: [...this.urls] };
  }

  /** The outputs that exist, in the order of their maps. */
  outputs(): readonly MapOutputLocation[] {
    this.#sortedOutputs ??= [...this.#endedMaps.values()]
      .filter((event) => event.state === "done")
      .toSorted((a, b) => a.index - b.index);
    return this.#sortedOutputs;
  }

  has(map: AttemptId): boolean {
    const event = this.#endedMaps.get(taskIndexOf(map));
    return event?.state === "done" && event.attempt === map;
  }

  nextChange(): Promise<void> {
    return this.#nextChange.promise;
  }
}
