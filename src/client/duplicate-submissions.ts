// What a client says when a key's earlier job stands in for the one that was submitted.

import type { StoreAccessMap } from "../model/store-access.ts";
import { hasErrorCode, HowdahError } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { OwnedOutput } from "../model/spec.ts";
import { quoteExcerpt, formatCount } from "../util/text.ts";
import { StoreRegistry } from "../storage/store-registry.ts";
import { INTERACTIVE_RETRY_POLICY } from "./store-credentials.ts";

const MAX_NAMED_VARIABLES = 20;

export function changedEnvironmentWarning(job: JobId, variables: string[]): string {
  const named = variables
    .slice(0, MAX_NAMED_VARIABLES)
    .map((name) => (/^\w{1,100}$/.test(name) ? name : quoteExcerpt(name)));
  const others = variables.length - named.length;
  const list = named.join(", ") + (others > 0 ? ` and ${formatCount(others)} more` : "");
  return `${job} has this key, and its environment differs from this command's in ${list}. To run with the new values, use another key.`;
}

export const uncheckedOutputWarning = (job: JobId, reason: string): string =>
  `Whether the output of ${job} is still there was not checked. ${reason}`;

/** False if the store cannot be reached from here. */
export async function isOutputAbsent(output: string, accesses: StoreAccessMap | undefined): Promise<boolean> {
  const stores = await new StoreRegistry().add(accesses, INTERACTIVE_RETRY_POLICY);
  try {
    return (await stores.at(output).stat(output)) === null;
  } catch (error) {
    if (hasErrorCode(error, "STORE_UNAVAILABLE")) return false;
    throw error;
  } finally {
    stores.close();
  }
}

/** Throws unless what a job that succeeded wrote is still there. The client looks, since the tracker never opens an output. */
export async function checkOutputOfDuplicate(
  job: JobId,
  output: OwnedOutput,
  accesses: StoreAccessMap | undefined,
  onWarning: (text: string) => void,
): Promise<void> {
  const { describeOutputDamage: damageTo } = await import("../storage/commit/output-damage.ts");
  const stores = await new StoreRegistry().add(accesses, INTERACTIVE_RETRY_POLICY);
  try {
    const damage = await damageTo(output, stores.at(output.path), { isInput: false });
    if (damage)
      throw new HowdahError(
        "OUTPUT_DAMAGED",
        `${job} has this key and succeeded, but its output ${output.path} ${damage}.`,
        { remedy: "A key gives one job only. To make the output again, use another key, or none." },
      );
  } catch (error) {
    // Workers may reach what this machine cannot.
    if (!hasErrorCode(error, "STORE_UNAVAILABLE")) throw error;
    onWarning(uncheckedOutputWarning(job, error.message));
  } finally {
    stores.close();
  }
}
