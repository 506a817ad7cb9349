// Where a job's map outputs are. The tracker tells each worker that runs a reduce, and the worker tells its runners.

import { deferred } from "../util/deferred.ts";
import { indexOf, type AttemptId } from "./ids.ts";

/** A map has an output, was given up and will have none, or has lost its output and must run again. */
export type MapNews = { index: number } & (
  { state: "done"; attempt: AttemptId; worker: string } | { state: "abandoned" | "lost" }
);

export interface MapUpdate {
  /** All that was said before no longer holds. */
  isWhole: boolean;
  news: MapNews[];
  /** Of the workers that it names. */
  urls: [worker: string, url: string][];
}

export type MapOutput = MapNews & { state: "done" };

export class MapBoard {
  readonly urls = new Map<string, string>();
  readonly #ended = new Map<number, MapNews>();
  #outputs: MapOutput[] | undefined;
  #change = deferred();

  /** How many maps will not run again, as far as is known. */
  get ended(): number {
    return this.#ended.size;
  }

  apply({ isWhole, news, urls }: MapUpdate): void {
    this.#outputs = undefined;
    if (isWhole) this.#ended.clear();
    for (const [worker, url] of urls) this.urls.set(worker, url);
    for (const item of news) {
      if (item.state === "lost") this.#ended.delete(item.index);
      else this.#ended.set(item.index, item);
    }
    this.#change.resolve();
    this.#change = deferred();
  }

  whole(): MapUpdate {
    return { isWhole: true, news: [...this.#ended.values()], urls: [...this.urls] };
  }

  /** In the order of the maps. */
  outputs(): readonly MapOutput[] {
    return (this.#outputs ??= [...this.#ended.values()]
      .filter((item) => item.state === "done")
      .toSorted((a, b) => a.index - b.index));
  }

  has(map: AttemptId): boolean {
    const item = this.#ended.get(indexOf(map));
    return item?.state === "done" && item.attempt === map;
  }

  nextChange(): Promise<void> {
    return this.#change.promise;
  }
}
