// The checks that a client makes, on any backend, when an idempotency key's earlier job stands in for the submitted
// job.

import type { StoreAccessMap } from "../model/store-access.ts";
import { hasErrorCode, HowdahError } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { JobSummary } from "../model/job-status.ts";
import type { OwnedOutput } from "../model/spec.ts";
import { quoteExcerpt, formatCount } from "../util/text.ts";
import { StoreRegistry } from "../storage/store-registry.ts";
import { INTERACTIVE_RETRY_POLICY } from "./store-credentials.ts";

const MAX_NAMED_VARIABLES = 20;

export interface DuplicateSubmission {
  /** The earlier job. */
  job: Pick<JobSummary, "id" | "state">;
  /** The names of the environment variables in which the two jobs differ. */
  changedVariables: string[];
  output: OwnedOutput | null;
  /** Whether the output's path means the same on this machine as it did to the job's workers. */
  isOutputVisibleHere: boolean;
}

/** Warns of a changed environment. Throws if the earlier job succeeded and its output is no longer whole. */
export async function checkDuplicateSubmission(
  { job, changedVariables, output, isOutputVisibleHere }: DuplicateSubmission,
  accesses: StoreAccessMap | undefined,
  onWarning: (text: string) => void,
): Promise<void> {
  if (changedVariables.length > 0) onWarning(changedEnvironmentWarning(job.id, changedVariables));
  if (job.state !== "SUCCEEDED" || !output) return;
  if (isOutputVisibleHere) await checkOutputOfDuplicate(job.id, output, accesses, onWarning);
  else onWarning(uncheckedOutputWarning(job.id, `This machine may not see ${output.path} as the workers do.`));
}

function changedEnvironmentWarning(job: JobId, variables: string[]): string {
  const named = variables
    .slice(0, MAX_NAMED_VARIABLES)
    .map((name) => (/^\w{1,100}$/.test(name) ? name : quoteExcerpt(name)));
  const others = variables.length - named.length;
  const list = named.join(", ") + (others > 0 ? ` and ${formatCount(others)} more` : "");
  return `${job} has this key, and its environment differs from this command's in ${list}. To run with the new values, use another key.`;
}

const uncheckedOutputWarning = (job: JobId, reason: string): string =>
  `Whether the output of ${job} is still there was not checked. ${reason}`;

/** Whether an output is known not to exist. Resolves to false if its store cannot be reached from here. */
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

/** The client checks the output itself, because the tracker never opens a job's output. */
async function checkOutputOfDuplicate(
  job: JobId,
  output: OwnedOutput,
  accesses: StoreAccessMap | undefined,
  onWarning: (text: string) => void,
): Promise<void> {
  const { describeOutputDamage } = await import("../storage/commit/output-damage.ts");
  const stores = await new StoreRegistry().add(accesses, INTERACTIVE_RETRY_POLICY);
  try {
    const damage = await describeOutputDamage(output, stores.at(output.path), { isInput: false });
    if (damage)
      throw new HowdahError(
        "OUTPUT_DAMAGED",
        `${job} has this key and succeeded, but its output ${output.path} ${damage}.`,
        { remedy: "A key gives one job only. To make the output again, use another key, or none." },
      );
  } catch (error) {
    // Workers may reach a store that this machine cannot.
    if (!hasErrorCode(error, "STORE_UNAVAILABLE")) throw error;
    onWarning(uncheckedOutputWarning(job, error.message));
  } finally {
    stores.close();
  }
}
