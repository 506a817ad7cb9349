import type { Fleet, FleetWorker } from "./fleet.ts";
import type { Locality, PlannedMap } from "./protocol.ts";

/** The size and the hosts of each map's input. They are in typed arrays, because a job may have a million maps. */
export class SplitLocations {
  readonly bytes: Float64Array;
  /** The fleet's numbers for the hosts of map i are in `hosts`, from `starts[i]` up to `starts[i + 1]`. */
  readonly starts: Int32Array;
  readonly hosts: Int32Array;
  readonly #fleet: Fleet;

  constructor(maps: readonly PlannedMap[], fleet: Fleet) {
    this.#fleet = fleet;
    this.bytes = new Float64Array(maps.length);
    this.starts = new Int32Array(maps.length + 1);
    this.hosts = new Int32Array(maps.reduce((count, { hosts }) => count + hosts.length, 0));
    let end = 0;
    maps.forEach(({ bytes, hosts }, index) => {
      for (const host of hosts) {
        this.hosts[end] = fleet.hostNumberOf(host);
        end++;
      }
      this.bytes[index] = bytes;
      this.starts[index + 1] = end;
    });
  }

  /** How close a worker is to a map's input. Null if the input has no known hosts. */
  localityOf(index: number, { hostNumber, rackNumber }: FleetWorker): Locality | null {
    let locality: Locality | null = null;
    for (let at = this.starts[index]!; at < this.starts[index + 1]!; at++) {
      if (this.hosts[at] === hostNumber) return "host";
      if (rackNumber >= 0 && this.#fleet.rackOf(this.hosts[at]!) === rackNumber) locality = "rack";
      locality ??= "elsewhere";
    }
    return locality;
  }
}
