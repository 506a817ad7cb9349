import { setImmediate as nextTurn } from "node:timers/promises";
import type { History } from "../../model/rerun.ts";
import { ownedOutputOf } from "../../model/steps.ts";
import type { Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { readRecipe } from "./recipes.ts";

/** The tracker's jobs, as far as the caller may see them and run them again. */
export function historyFor(parts: Pick<Parts, "store" | "views" | "staging">, caller: Caller): History {
  const recipe: History["recipe"] = (job) => readRecipe(parts, caller, job, undefined);
  return {
    async get(job) {
      await nextTurn(); // A chain of reruns may be long, and other requests must be answered while it is followed.
      return parts.views.details(caller.user, job);
    },
    recipe,
    outputOf: async (job) => ownedOutputOf(await recipe(job)),
  };
}
