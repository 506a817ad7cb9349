import { setImmediate as nextTurn } from "node:timers/promises";
import type { JobHistoryReader } from "../../model/resubmission/rerun.ts";
import { ownedOutputOf } from "../../model/pipeline-steps.ts";
import type { Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { readRerunSpec } from "./rerun-specs.ts";

/** The tracker's jobs, as far as the caller may see them and run them again. */
export function jobHistoryFor(parts: Pick<Parts, "store" | "views" | "staging">, caller: Caller): JobHistoryReader {
  const rerunSpec: JobHistoryReader["rerunSpec"] = (job) => readRerunSpec(parts, caller, job, undefined);
  return {
    async get(job) {
      await nextTurn(); // A chain of reruns may be long, and other requests must be answered while it is followed.
      return parts.views.details(caller.user, job);
    },
    rerunSpec,
    outputOf: async (job) => ownedOutputOf(await rerunSpec(job)),
  };
}
