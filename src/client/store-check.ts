import { hasErrorCode } from "../model/errors.ts";
import { storeRootOf } from "../model/files/locations.ts";
import type { JobSpec } from "../model/spec.ts";
import { globBaseOf } from "../storage/listing/globs.ts";
import { StoreRegistry } from "../storage/store-registry.ts";
import { INTERACTIVE_RETRY_POLICY, remoteLocationsOf } from "./store-credentials.ts";

/**
 * Rejects if a store refuses the job's credentials. Workers may reach a store that this machine cannot, so with
 * `onUnreachable` a store that does not answer is only a warning.
 */
export async function checkStoreCredentials(
  spec: JobSpec,
  onUnreachable?: (warning: string) => void,
): Promise<void> {
  const stores = await new StoreRegistry().add(spec.stores, INTERACTIVE_RETRY_POLICY);
  const firstLocationByRoot = new Map(
    remoteLocationsOf(spec)
      .toReversed()
      .map((each) => [storeRootOf(each.location), each]),
  );
  try {
    for (const { location, role } of firstLocationByRoot.values()) {
      try {
        await stores.at(location).stat(role === "pattern" ? globBaseOf(location) : location);
      } catch (error) {
        if (!onUnreachable || !hasErrorCode(error, "STORE_UNAVAILABLE")) throw error;
        onUnreachable(`${error.message} Its credentials were not checked.`);
      }
    }
  } finally {
    stores.close();
  }
}
