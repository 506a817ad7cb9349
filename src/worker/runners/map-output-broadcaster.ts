import { MapOutputRegistry, type MapOutputUpdate } from "../../model/attempts/map-output-registry.ts";
import type { RunnerProcess } from "./runner-process.ts";

/** Tells runners where one job's map outputs are. A runner is told of each map once, however many reduces it runs. */
export class MapOutputBroadcaster {
  readonly #registry = new MapOutputRegistry();
  readonly #runners = new Set<RunnerProcess>();

  subscribe(runner: RunnerProcess): void {
    if (!this.#runners.has(runner)) runner.send({ kind: "updateMapOutputs", update: this.#registry.snapshot() });
    this.#runners.add(runner);
  }

  apply(update: MapOutputUpdate): void {
    this.#registry.apply(update);
    for (const runner of this.#runners) {
      if (runner.isAlive) runner.send({ kind: "updateMapOutputs", update });
      else this.#runners.delete(runner);
    }
  }
}
