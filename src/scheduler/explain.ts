// Why a job waits or is slow, from the checks that placement itself uses.

import type { Reason } from "../protocol/api.ts";
import { describeResources, NOTHING } from "../model/resources.ts";
import { formatCount, formatDuration, plural } from "../util/text.ts";
import { STEP_SLOTS, type Worker } from "./fleet.ts";
import type { Conditions, Obstacle, Placement } from "./placement.ts";
import type { Side, WorkerStatus } from "./protocol.ts";
import type { Applicant } from "./shares.ts";
import type { Steps } from "./steps.ts";

/** What a worker last said is wrong with its disk. */
export type DiskTroubleOf = (worker: string) => string | null;

/** Placement has one obstacle for every worker that is not open. An explanation says why it is not. */
type Cause = Exclude<Obstacle, "closed"> | Exclude<WorkerStatus, "open" | "lost"> | "stepsFull";

/** Each completes "3 workers are …". */
const CAUSES: Record<Cause, string> = {
  away: "disconnected",
  draining: "draining",
  lowDisk: "short of disk",
  stepsFull: "running the most steps that a worker may",
  setAside: "set aside for failing other jobs",
  tooSmall: "too small",
  avoided: "avoided, since the job failed there",
  busy: "full",
  reserved: "holding room for a larger task",
  failedHere: "avoided, since the waiting tasks failed there",
  locality: "passed up for a moment, for one nearer the input",
  slowHere: "too slow",
};

/** For these causes somebody may need to look at the workers, so the first few are named. */
const NAMED_CAUSES = new Set<Cause>([
  "away",
  "draining",
  "lowDisk",
  "setAside",
  "avoided",
  "failedHere",
  "slowHere",
]);
const NAMED_WORKERS = 3;

const percent = (share: number) => `${Math.round(100 * share)}%`;

/** Why a job's tasks of one kind can never start as the cluster is, if they cannot. */
export function neverFits({ job, queue }: Applicant, side: Side, { fleet }: Conditions): Reason | null {
  const demand = job.demands[side];
  const needs = () => `Each ${job.shape.maps === null ? side : "task"} needs ${describeResources(demand.list())}`;
  if (queue.maximum.length > 0 && queue.excessWith(demand, NOTHING) !== undefined) {
    return {
      code: "NEVER_FITS",
      text: `${needs()}, and the queue ${queue.name} may have at most ${describeResources(queue.maximum)}.`,
    };
  }
  if (fleet.size === 0 || fleet.couldEverFit(demand)) return null;
  return {
    code: "NEVER_FITS",
    text: `${needs()}, and no worker has that much. The job waits until one joins that has.`,
  };
}

export function explain(
  applicant: Applicant,
  cluster: Conditions,
  placement: Placement,
  steps: Steps,
  diskTroubleOf: DiskTroubleOf,
): Reason[] {
  const { job } = applicant;
  const { phase, tasks, shape, waitingStep } = job;
  if (phase === "held") return [];
  if (job.flights.length === 0 && cluster.fleet.size === 0)
    return [{ code: "NO_WORKERS", text: "The cluster has no workers." }];
  if (phase === "stopping")
    return [
      { code: "STEP", text: `It is being stopped, and waits for ${plural(job.flights.length, "attempt")} to end.` },
    ];
  if (phase !== "tasks") {
    const cause = steps.isAtCap(shape.user)
      ? `${shape.user}'s other jobs have all the room that one user may`
      : describeWorkers(cluster, (worker) => stepObstacleOn(worker, applicant), diskTroubleOf) ||
        "no worker has room for one";
    return [
      {
        code: "STEP",
        text: waitingStep ? `Its ${phase} step is waiting: ${cause}.` : `Its ${phase} step is running.`,
      },
    ];
  }
  const side = tasks.map.settled ? "reduce" : "map";
  const reasons = tasks[side].waiting > 0 ? whyWaiting(applicant, side, cluster, placement, diskTroubleOf) : [];
  for (const { attempt, leftMs, usualMs } of job.speculation[side]
    .stragglers(job.flightsOf(side), cluster.now)
    .slice(0, 3)) {
    const sequel = tasks[side].at(attempt.index).out.length > 1 ? " A second attempt is racing it." : "";
    const text = `${attempt.id} is slow on the worker ${attempt.worker}: it may need ${formatDuration(leftMs)} more, and others took ${formatDuration(usualMs)} in all.`;
    reasons.push({ code: "SLOW_WORKER", text: text + sequel });
  }
  return reasons;
}

function whyWaiting(
  applicant: Applicant,
  side: Side,
  cluster: Conditions,
  placement: Placement,
  diskTroubleOf: DiskTroubleOf,
): Reason[] {
  const { job, queue, user, hasStarted } = applicant;
  const limit = (text: string): Reason[] => [{ code: "LIMIT", text }];
  const hopeless = neverFits(applicant, side, cluster);
  if (hopeless) return [hopeless];
  if (!hasStarted && !queue.mayStartJobOf(user)) {
    const [who, most] =
      queue.runningJobs >= queue.policy.runningJobs
        ? ["The queue", queue.policy.runningJobs]
        : [`In its queue, ${job.shape.user}`, queue.policy.runningJobsPerUser];
    return limit(`${who} is at the limit of ${plural(most, "running job")}.`);
  }
  if (job.tasks[side].running >= job.shape.tasks[side].maxRunning)
    return limit(`The job is at its own limit of ${plural(job.tasks[side].running, `running ${side}`)}.`);
  if (queue.excessWith(job.demands[side]) !== undefined)
    return limit(`The queue ${queue.name} is at its maximum of ${describeResources(queue.maximum)}.`);

  const obstacleOn = (worker: Worker) => {
    const choice = placement.consider(applicant, side, worker);
    return typeof choice === "string" ? choice : null;
  };
  const workers = describeWorkers(cluster, obstacleOn, diskTroubleOf);
  const room = `${plural(job.tasks[side].waiting, "task")} cannot start, each needing ${describeResources(job.demands[side].list())}: ${workers || "a larger task in its queue comes first"}.`;
  const reasons: Reason[] = [
    { code: "NO_ROOM", text: room + (applicant.reserved ? " Room is being held for one as it comes free." : "") },
  ];
  const isAnyFull = [...cluster.fleet.workers.values()].some((worker) => obstacleOn(worker) === "busy");
  return isAnyFull ? [...reasons, describeShare(applicant, cluster)] : reasons;
}

/** For a step that is waiting. A worker that is short of disk may still commit or abort a job. */
function stepObstacleOn(worker: Worker, { job }: Applicant): Obstacle | "stepsFull" | null {
  if (worker.status !== "open" && (worker.status !== "lowDisk" || job.phase === "plan")) return "closed";
  if (worker.isSetAside) return "setAside";
  if (job.grudges.isUnfit(worker.name)) return "avoided";
  return worker.steps >= STEP_SLOTS ? "stepsFull" : null;
}

/** Such as "11 workers are full; 1 worker is draining (ada)". */
function describeWorkers(
  { fleet }: Conditions,
  obstacleOn: (worker: Worker) => Obstacle | "stepsFull" | null,
  diskTroubleOf: DiskTroubleOf,
): string {
  const namesByCause = new Map<Cause, string[]>();
  for (const worker of fleet.workers.values()) {
    const obstacle = obstacleOn(worker);
    const cause = obstacle === "closed" ? worker.status : obstacle;
    if (cause === null || cause === "open" || cause === "lost") continue;
    const names = namesByCause.get(cause) ?? [];
    names.push(worker.name);
    namesByCause.set(cause, names);
  }
  return [...namesByCause].map(([cause, names]) => describeCause(cause, names, diskTroubleOf)).join("; ");
}

function describeCause(cause: Cause, names: string[], diskTroubleOf: DiskTroubleOf): string {
  const summary = `${plural(names.length, "worker")} ${names.length === 1 ? "is" : "are"} ${CAUSES[cause]}`;
  if (!NAMED_CAUSES.has(cause)) return summary;
  const shown = names.slice(0, NAMED_WORKERS).map((name) => {
    const trouble = cause === "lowDisk" ? diskTroubleOf(name) : null;
    return trouble === null ? name : `${name}: ${trouble}`;
  });
  if (names.length > shown.length) shown.push(`and ${formatCount(names.length - shown.length)} more`);
  return `${summary} (${shown.join(cause === "lowDisk" ? "; " : ", ")})`;
}

function describeShare(applicant: Applicant, { shares }: Conditions): Reason {
  const { job, queue, user } = applicant;
  shares.inOrder();
  const active = [...shares.queues.values()].filter((each) => each.share > 0 || each.waitingUsers.length > 0);
  const due = queue.policy.weight / active.reduce((sum, each) => sum + each.policy.weight, 0);
  const users = [...queue.users.values()].filter((each) => each.share > 0 || each.all.at(0)).length;
  let ahead = 0;
  while (user.all.at(ahead) && user.all.at(ahead) !== applicant) ahead++;
  const text =
    `The queue ${queue.name} has ${percent(queue.share)} of the cluster, and its weight entitles it to ${percent(due)}. ` +
    `${job.shape.user} has ${percent(user.share)}${users > 1 ? `, and shares the queue evenly with ${plural(users - 1, "other user")}` : ""}.`;
  return {
    code: "SHARE",
    text: ahead > 0 ? `${text} Ahead of this job are ${plural(ahead, "other")} of the same user's.` : text,
  };
}
