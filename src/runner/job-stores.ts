import { StoreRegistry } from "../storage/store-registry.ts";

/** The stores of the one job that this runner serves. Their connections close when the process ends. */
export const jobStores = new StoreRegistry();
