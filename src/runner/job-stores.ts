import { StoreRegistry } from "../storage/store-registry.ts";

/** A runner serves one job, and these are that job's. Their connections end with the process. */
export const jobStores = new StoreRegistry();
