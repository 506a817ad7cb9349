import { MapBoard, type MapUpdate } from "../model/map-locations.ts";
import type { RunnerProcess } from "./runner-process.ts";

/** Tells runners where one job's map outputs are. Each hears of a map once, however many reduces it runs. */
export class MapFeed {
  readonly #board = new MapBoard();
  readonly #runners = new Set<RunnerProcess>();

  subscribe(runner: RunnerProcess): void {
    if (!this.#runners.has(runner)) runner.send({ kind: "maps", update: this.#board.whole() });
    this.#runners.add(runner);
  }

  apply(update: MapUpdate): void {
    this.#board.apply(update);
    for (const runner of this.#runners) {
      if (runner.isAlive) runner.send({ kind: "maps", update });
      else this.#runners.delete(runner);
    }
  }
}
