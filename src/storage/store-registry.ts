import { badOptionError } from "../model/errors.ts";
import { storeKindOf, storeRootOf } from "../model/files/locations.ts";
import type { StoreAccess, StoreAccessMap } from "../model/store-access.ts";
import { assertDefined } from "../util/assert.ts";
import { fileStore } from "./local-fs/file-store.ts";
import type { StoreRetryPolicy } from "./remote/retries.ts";
import type { Store } from "./store.ts";

type StoreClass<Access> = new (root: string, access: Access, retryPolicy: Partial<StoreRetryPolicy>) => Store;

/**
 * The class of each kind of remote store. A class is loaded on demand, so that a job pays only for the stores it
 * uses.
 */
const STORE_LOADERS: { [Access in StoreAccess as Access["kind"]]: () => Promise<StoreClass<Access>> } = {
  s3: async () => (await import("./s3/s3-store.ts")).S3Store,
  hdfs: async () => (await import("./hdfs/hdfs-store.ts")).HdfsStore,
};

/**
 * The stores that one job or command may use: this machine's disks, and those that were added with their credentials.
 */
export class StoreRegistry {
  readonly #byRoot = new Map<string, Store>([["", fileStore]]);

  /** Loads the code for these stores. No request is sent yet. */
  async add(accesses: StoreAccessMap = {}, retryPolicy: Partial<StoreRetryPolicy> = {}): Promise<this> {
    for (const [root, access] of Object.entries(accesses)) {
      const RemoteStore = await loadStoreClassOfKind(access.kind);
      this.#byRoot.set(root, new RemoteStore(root, access, retryPolicy));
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

/**
 * Loads the code for a location's store. Call it before changing accounts, because the new account may not be able
 * to read Howdah's code.
 */
export function loadStoreClass(location: string): Promise<StoreClass<StoreAccess>> {
  return loadStoreClassOfKind(assertDefined(storeKindOf(location), "only a remote store has code to load"));
}

function loadStoreClassOfKind(kind: StoreAccess["kind"]): Promise<StoreClass<StoreAccess>> {
  return STORE_LOADERS[kind]() as Promise<StoreClass<StoreAccess>>;
}
