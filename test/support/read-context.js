import { StoreRegistry } from "../../src/storage/store-registry.ts";

/** What a reader needs to read local files in the test's own process. */
export const readContext = (wasm) => ({ wasm, stores: new StoreRegistry(), onRead: () => {} });
