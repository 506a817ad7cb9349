// What can be learnt of a job's stores before it is submitted.

import { hasCode } from "../model/errors.ts";
import { rootOf } from "../model/locations.ts";
import type { JobSpec } from "../model/spec.ts";
import { fixedPartOf } from "../storage/globs.ts";
import { Stores } from "../storage/stores.ts";
import { PERSONS_PATIENCE, remoteLocationsOf } from "./stores.ts";

/**
 * Rejects if a store refuses the job's credentials. Workers may reach what this machine cannot, so with `onUnreachable`
 * a store that does not answer is no error.
 */
export async function checkStores(spec: JobSpec, onUnreachable?: (warning: string) => void): Promise<void> {
  const stores = await new Stores().add(spec.stores, PERSONS_PATIENCE);
  const firsts = new Map(
    remoteLocationsOf(spec)
      .toReversed()
      .map((each) => [rootOf(each.location), each]),
  );
  try {
    for (const { location, role } of firsts.values()) {
      await stores
        .at(location)
        .stat(role === "pattern" ? fixedPartOf(location) : location)
        .catch((error: unknown) => {
          if (!onUnreachable || !hasCode(error, "STORE_UNAVAILABLE")) throw error;
          onUnreachable(`${error.message} Its credentials were not checked.`);
        });
    }
  } finally {
    stores.close();
  }
}
