import type { Autoscaler } from "../../autoscale/autoscaler.ts";
import type { JobId } from "../../model/ids.ts";
import { isFinalState } from "../../model/job-status.ts";
import type { UserInfo, Reason } from "../../protocol/api.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { formatPlural } from "../../util/text.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import type { WorkerRegistry } from "../workers/registry.ts";

interface WaitExplainerDependencies {
  jobQueries: JobQueryService;
  tracker: Tracker;
  workers: WorkerRegistry;
  autoscaler: Autoscaler;
}

/** Answers `howdah job why`, with the reasons that the scheduler and the pools give for a job's wait. */
export class WaitExplainer {
  readonly #deps: WaitExplainerDependencies;

  constructor(deps: WaitExplainerDependencies) {
    this.#deps = deps;
  }

  async explain(user: UserInfo, id: JobId): Promise<Reason[]> {
    const { jobQueries, tracker, workers, autoscaler } = this.#deps;
    const { state, maps, reduces } = jobQueries.summaryOf(await jobQueries.findAuthorized(user, "view", id));
    const unhealthyReasonOf = (worker: string) => workers.get(worker)?.unhealthyReason ?? null;
    const reasons = [...tracker.explain(id, unhealthyReasonOf), ...autoscaler.explain(id, user)];
    if (reasons.length > 0) return reasons;
    const text = isFinalState(state)
      ? `It has ended: ${state}.`
      : `Nothing holds it up. It has ${formatPlural(maps.running + reduces.running, "task")} running.`;
    return [{ code: "NONE", text }];
  }
}
