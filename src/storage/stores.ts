import type { Accesses, StoreAccess } from "../model/access.ts";
import { badOption } from "../model/errors.ts";
import { rootOf } from "../model/locations.ts";
import { fileStore } from "./file-store.ts";
import type { Patience } from "./remote/retries.ts";
import type { Store } from "./store.ts";

/** This machine's disks, and the stores that one job or command may use. They get no credentials but those given here. */
export class Stores {
  readonly #byRoot = new Map<string, Store>([["", fileStore]]);

  /** Loads the code for them, and sends nothing. */
  async add(accesses: Accesses = {}, patience: Partial<Patience> = {}): Promise<this> {
    for (const [root, access] of Object.entries(accesses)) {
      const openStore = await driverFor(root);
      this.#byRoot.set(root, openStore(root, access, patience));
    }
    return this;
  }

  at(location: string): Store {
    const store = this.#byRoot.get(rootOf(location));
    if (store) return store;
    throw badOption(
      `The job does not say how to reach ${rootOf(location)}.`,
      "Add that to the `stores` of its spec.",
    );
  }

  close(): void {
    for (const store of this.#byRoot.values()) store.close?.();
  }
}

type Driver = (root: string, access: StoreAccess, patience: Partial<Patience>) => Store;

/** A process that is to change its account calls this first, since that account may not be able to read the code. */
export async function driverFor(location: string): Promise<Driver> {
  const Kind = location.startsWith("s3")
    ? (await import("./s3/s3-store.ts")).S3Store
    : (await import("./hdfs/hdfs-store.ts")).HdfsStore;
  return (root, access, patience) => new Kind(root, access as never, patience);
}
