import type { Wasm } from "../../records/wasm.ts";
import type { StoreRegistry } from "../../storage/store-registry.ts";

/** What every reader of a job's input needs from the task that uses it. */
export interface ReadContext {
  wasm: Wasm;
  /** The stores that hold the input files. */
  stores: StoreRegistry;
  /** Called after each read from a store, so that the task can report progress. */
  onRead: () => void;
}
