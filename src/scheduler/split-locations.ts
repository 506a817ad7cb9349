import type { Fleet, FleetWorker } from "./fleet.ts";
import type { Locality, PlannedMap } from "./protocol.ts";

/** How large each map's input is, and on which hosts. A million maps would be too many objects, so it is flat. */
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
    let at = 0;
    maps.forEach(({ bytes, hosts }, index) => {
      for (const host of hosts) this.hosts[at++] = fleet.hostNumberOf(host);
      this.bytes[index] = bytes;
      this.starts[index + 1] = at;
    });
  }

  /** Null for a map whose input has no hosts. */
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
