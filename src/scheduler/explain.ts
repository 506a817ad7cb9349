// Why a job waits or is slow, from the checks that placement itself uses.

import type { Reason } from "../protocol/api.ts";
import { describeResources, ZERO_RESOURCES } from "../model/resources.ts";
import { formatCount, formatDuration, formatPlural } from "../util/text.ts";
import { LIFECYCLE_SLOTS, type FleetWorker } from "./fleet.ts";
import type { PlacementContext, PlacementObstacle, Placement } from "./placement.ts";
import type { TaskSide, WorkerStatus } from "./protocol.ts";
import type { SchedulableJob } from "./fair-share.ts";
import type { LifecyclePlacement } from "./lifecycle-placement.ts";

/** What a worker last said is wrong with its disk. */
export type DiskProblemLookup = (worker: string) => string | null;

/** Placement has one obstacle for every worker that is not open. An explanation says why it is not. */
type WaitCause =
  Exclude<PlacementObstacle, "closed"> | Exclude<WorkerStatus, "open" | "lost"> | "lifecycleSlotsFull";

/** Each completes "3 workers are …". */
const CAUSE_DESCRIPTIONS: Record<WaitCause, string> = {
  away: "disconnected",
  draining: "draining",
  lowDisk: "short of disk",
  lifecycleSlotsFull: "running the most steps that a worker may",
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
const CAUSES_THAT_NAME_WORKERS = new Set<WaitCause>([
  "away",
  "draining",
  "lowDisk",
  "setAside",
  "avoided",
  "failedHere",
  "slowHere",
]);
const MAX_NAMED_WORKERS = 3;

const formatPercent = (share: number) => `${Math.round(100 * share)}%`;

/** Why a job's tasks of one kind can never start as the cluster is, if they cannot. */
export function findUnschedulableReason(
  { job, queue }: SchedulableJob,
  side: TaskSide,
  { fleet }: PlacementContext,
): Reason | null {
  const demand = job.demands[side];
  const needs = () => `Each ${job.shape.maps === null ? side : "task"} needs ${describeResources(demand.list())}`;
  if (queue.maximum.length > 0 && queue.exceededResource(demand, ZERO_RESOURCES) !== undefined) {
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

export function explainJob(
  schedulable: SchedulableJob,
  cluster: PlacementContext,
  placement: Placement,
  lifecyclePlacement: LifecyclePlacement,
  getDiskProblem: DiskProblemLookup,
): Reason[] {
  const { job } = schedulable;
  const { phase, tasks, shape, waitingLifecycleTask } = job;
  if (phase === "held") return [];
  if (job.runningAttempts.length === 0 && cluster.fleet.size === 0)
    return [{ code: "NO_WORKERS", text: "The cluster has no workers." }];
  if (phase === "stopping")
    return [
      {
        code: "STEP",
        text: `It is being stopped, and waits for ${formatPlural(job.runningAttempts.length, "attempt")} to end.`,
      },
    ];
  if (phase !== "tasks") {
    const cause = lifecyclePlacement.isUserAtLimit(shape.user)
      ? `${shape.user}'s other jobs have all the room that one user may`
      : describeWorkers(cluster, (worker) => findLifecycleObstacle(worker, schedulable), getDiskProblem) ||
        "no worker has room for one";
    return [
      {
        code: "STEP",
        text: waitingLifecycleTask ? `Its ${phase} step is waiting: ${cause}.` : `Its ${phase} step is running.`,
      },
    ];
  }
  const side = tasks.map.isFinished ? "reduce" : "map";
  const reasons =
    tasks[side].waiting > 0 ? explainWaitingTasks(schedulable, side, cluster, placement, getDiskProblem) : [];
  for (const { attempt, leftMs, usualMs } of job.speculation[side]
    .stragglers(job.runningAttemptsOf(side), cluster.now)
    .slice(0, 3)) {
    const speculationNote =
      tasks[side].at(attempt.index).runningAttempts.length > 1 ? " A second attempt is racing it." : "";
    const text = `${attempt.id} is slow on the worker ${attempt.worker}: it may need ${formatDuration(leftMs)} more, and others took ${formatDuration(usualMs)} in all.`;
    reasons.push({ code: "SLOW_WORKER", text: text + speculationNote });
  }
  return reasons;
}

function explainWaitingTasks(
  schedulable: SchedulableJob,
  side: TaskSide,
  cluster: PlacementContext,
  placement: Placement,
  getDiskProblem: DiskProblemLookup,
): Reason[] {
  const { job, queue, user, hasStarted } = schedulable;
  const limit = (text: string): Reason[] => [{ code: "LIMIT", text }];
  const unschedulable = findUnschedulableReason(schedulable, side, cluster);
  if (unschedulable) return [unschedulable];
  if (!hasStarted && !queue.canStartJobOf(user)) {
    const [who, most] =
      queue.runningJobs >= queue.policy.runningJobs
        ? ["The queue", queue.policy.runningJobs]
        : [`In its queue, ${job.shape.user}`, queue.policy.runningJobsPerUser];
    return limit(`${who} is at the limit of ${formatPlural(most, "running job")}.`);
  }
  if (job.tasks[side].running >= job.shape.tasks[side].maxRunning)
    return limit(`The job is at its own limit of ${formatPlural(job.tasks[side].running, `running ${side}`)}.`);
  if (queue.exceededResource(job.demands[side]) !== undefined)
    return limit(`The queue ${queue.name} is at its maximum of ${describeResources(queue.maximum)}.`);

  const obstacleOn = (worker: FleetWorker) => {
    const choice = placement.evaluate(schedulable, side, worker);
    return typeof choice === "string" ? choice : null;
  };
  const workers = describeWorkers(cluster, obstacleOn, getDiskProblem);
  const room = `${formatPlural(job.tasks[side].waiting, "task")} cannot start, each needing ${describeResources(job.demands[side].list())}: ${workers || "a larger task in its queue comes first"}.`;
  const reasons: Reason[] = [
    {
      code: "NO_ROOM",
      text: room + (schedulable.reservation ? " Room is being held for one as it comes free." : ""),
    },
  ];
  const isAnyFull = [...cluster.fleet.workers.values()].some((worker) => obstacleOn(worker) === "busy");
  return isAnyFull ? [...reasons, describeShare(schedulable, cluster)] : reasons;
}

/** For a step that is waiting. A worker that is short of disk may still commit or abort a job. */
function findLifecycleObstacle(
  worker: FleetWorker,
  { job }: SchedulableJob,
): PlacementObstacle | "lifecycleSlotsFull" | null {
  if (worker.status !== "open" && (worker.status !== "lowDisk" || job.phase === "plan")) return "closed";
  if (worker.isSetAside) return "setAside";
  if (job.blocklist.isUnfit(worker.name)) return "avoided";
  return worker.lifecycleAttempts >= LIFECYCLE_SLOTS ? "lifecycleSlotsFull" : null;
}

/** Such as "11 workers are full; 1 worker is draining (ada)". */
function describeWorkers(
  { fleet }: PlacementContext,
  obstacleOn: (worker: FleetWorker) => PlacementObstacle | "lifecycleSlotsFull" | null,
  getDiskProblem: DiskProblemLookup,
): string {
  const namesByCause = new Map<WaitCause, string[]>();
  for (const worker of fleet.workers.values()) {
    const obstacle = obstacleOn(worker);
    const cause = obstacle === "closed" ? worker.status : obstacle;
    if (cause === null || cause === "open" || cause === "lost") continue;
    const names = namesByCause.get(cause) ?? [];
    names.push(worker.name);
    namesByCause.set(cause, names);
  }
  return [...namesByCause].map(([cause, names]) => describeCause(cause, names, getDiskProblem)).join("; ");
}

function describeCause(cause: WaitCause, names: string[], getDiskProblem: DiskProblemLookup): string {
  const summary = `${formatPlural(names.length, "worker")} ${names.length === 1 ? "is" : "are"} ${CAUSE_DESCRIPTIONS[cause]}`;
  if (!CAUSES_THAT_NAME_WORKERS.has(cause)) return summary;
  const shown = names.slice(0, MAX_NAMED_WORKERS).map((name) => {
    const problem = cause === "lowDisk" ? getDiskProblem(name) : null;
    return problem === null ? name : `${name}: ${problem}`;
  });
  if (names.length > shown.length) shown.push(`and ${formatCount(names.length - shown.length)} more`);
  return `${summary} (${shown.join(cause === "lowDisk" ? "; " : ", ")})`;
}

function describeShare(schedulable: SchedulableJob, { shares }: PlacementContext): Reason {
  const { job, queue, user } = schedulable;
  shares.queuesInFairOrder();
  const active = [...shares.queues.values()].filter(
    (each) => each.dominantShare > 0 || each.waitingUsers.length > 0,
  );
  const entitledShare = queue.policy.weight / active.reduce((sum, each) => sum + each.policy.weight, 0);
  const users = [...queue.users.values()].filter((each) => each.dominantShare > 0 || each.waitingJobs.at(0)).length;
  let ahead = 0;
  while (user.waitingJobs.at(ahead) && user.waitingJobs.at(ahead) !== schedulable) ahead++;
  const text =
    `The queue ${queue.name} has ${formatPercent(queue.dominantShare)} of the cluster, and its weight entitles it to ${formatPercent(entitledShare)}. ` +
    `${job.shape.user} has ${formatPercent(user.dominantShare)}${users > 1 ? `, and shares the queue evenly with ${formatPlural(users - 1, "other user")}` : ""}.`;
  return {
    code: "SHARE",
    text: ahead > 0 ? `${text} Ahead of this job are ${formatPlural(ahead, "other")} of the same user's.` : text,
  };
}
