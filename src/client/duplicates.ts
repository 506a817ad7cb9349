// What a client says when a key's earlier job stands in for the one that was submitted.

import type { Accesses } from "../model/access.ts";
import { hasCode, HowdahError } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { OwnedOutput } from "../model/spec.ts";
import { excerpt, formatCount } from "../util/text.ts";
import { Stores } from "../storage/stores.ts";
import { PERSONS_PATIENCE } from "./stores.ts";

const MAX_NAMED_VARIABLES = 20;

export function environmentNotice(job: JobId, variables: string[]): string {
  const named = variables
    .slice(0, MAX_NAMED_VARIABLES)
    .map((name) => (/^\w{1,100}$/.test(name) ? name : excerpt(name)));
  const others = variables.length - named.length;
  const list = named.join(", ") + (others > 0 ? ` and ${formatCount(others)} more` : "");
  return `${job} has this key, and its environment differs from this command's in ${list}. To run with the new values, use another key.`;
}

export const uncheckedNotice = (job: JobId, reason: string): string =>
  `Whether the output of ${job} is still there was not checked. ${reason}`;

/** False if the store cannot be reached from here. */
export async function isMissing(output: string, accesses: Accesses | undefined): Promise<boolean> {
  const stores = await new Stores().add(accesses, PERSONS_PATIENCE);
  try {
    return (await stores.at(output).stat(output)) === null;
  } catch (error) {
    if (hasCode(error, "STORE_UNAVAILABLE")) return false;
    throw error;
  } finally {
    stores.close();
  }
}

/** Throws unless what a job that succeeded wrote is still there. The client looks, since the tracker never opens an output. */
export async function checkOutputOfDuplicate(
  job: JobId,
  output: OwnedOutput,
  accesses: Accesses | undefined,
  onWarning: (text: string) => void,
): Promise<void> {
  const { damageTo } = await import("../storage/output-damage.ts");
  const stores = await new Stores().add(accesses, PERSONS_PATIENCE);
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
    if (!hasCode(error, "STORE_UNAVAILABLE")) throw error;
    onWarning(uncheckedNotice(job, error.message));
  } finally {
    stores.close();
  }
}
