import type { StoreAccessMap, StoreAccess } from "../model/store-access.ts";
import { badOptionError } from "../model/errors.ts";
import { storeRootOf } from "../model/files/locations.ts";
import { fileStore } from "./local-fs/file-store.ts";
import type { StoreRetryPolicy } from "./remote/retries.ts";
import type { Store } from "./store.ts";

/** This machine's disks, and the stores that one job or command may use. They get no credentials but those given here. */
export class StoreRegistry {
  readonly #byRoot = new Map<string, Store>([["", fileStore]]);

  /** Loads the code for them, and sends nothing. */
  async add(accesses: StoreAccessMap = {}, retryPolicy: Partial<StoreRetryPolicy> = {}): Promise<this> {
    for (const [root, access] of Object.entries(accesses)) {
      const openStore = await loadStoreFactory(root);
      this.#byRoot.set(root, openStore(root, access, retryPolicy));
    }
    return this;
  }

  at(location: string): Store {
    const store = this.#byRoot.get(storeRootOf(location));
    if (store) return store;
    throw badOptionError(
      `The job does not say how to reach ${storeRootOf(location)}.`,
      "Add that to the `stores` of its spec.",
    );
  }

  close(): void {
    for (const store of this.#byRoot.values()) store.close?.();
  }
}

type StoreFactory = (root: string, access: StoreAccess, retryPolicy: Partial<StoreRetryPolicy>) => Store;

/** A process that is to change its account calls this first, since that account may not be able to read the code. */
export async function loadStoreFactory(location: string): Promise<StoreFactory> {
  const StoreClass = location.startsWith("s3")
    ? (await import("./s3/s3-store.ts")).S3Store
    : (await import("./hdfs/hdfs-store.ts")).HdfsStore;
  return (root, access, retryPolicy) => new StoreClass(root, access as never, retryPolicy);
}
