import { openUserStores } from "../../../client/store-credentials.ts";
import { StoreCalls } from "../../../jvm/store-calls.ts";
import { storeRootOf } from "../../../model/files/locations.ts";
import type { StoreRegistry } from "../../../storage/store-registry.ts";
import { assertDefined } from "../../../util/assert.ts";
import { toHadoopProperties } from "../../java/spec/job-stores.ts";

/** The stores that a driver has opened, each with the credentials that the driver's properties gave for it. */
export class DriverStores {
  readonly #byRoot = new Map<string, StoreRegistry>();
  /** A store that the driver has opened again may still have files open. */
  readonly #all: StoreRegistry[] = [];
  readonly storeCalls: StoreCalls;

  constructor(getSpoolFolder: () => Promise<string>) {
    this.storeCalls = new StoreCalls({
      openStore: async (location, properties) => {
        const stores = await openUserStores([location], toHadoopProperties(properties));
        this.#byRoot.set(storeRootOf(location), stores);
        this.#all.push(stores);
      },
      storeAt: (location) =>
        assertDefined(this.#byRoot.get(storeRootOf(location)), "a JVM opens a store first").at(location),
      getSpoolFolder,
    });
  }

  get roots(): string[] {
    return [...this.#byRoot.keys()];
  }

  async close(): Promise<void> {
    await this.storeCalls.close();
    for (const stores of this.#all) stores.close();
  }
}
