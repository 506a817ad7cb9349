// Explains why a job waits or is slow, for `howdah job why`. It runs placement's own checks, so the two cannot
// disagree.

import type { Reason } from "../protocol/api.ts";
import { describeResources, ZERO_RESOURCES } from "../model/resources.ts";
import { formatCount, formatDuration, formatPlural } from "../util/text.ts";
import { LIFECYCLE_SLOTS, type FleetWorker } from "./fleet.ts";
import type { PlacementContext, PlacementObstacle, Placement } from "./placement.ts";
import type { TaskSide, WorkerStatus } from "./protocol.ts";
import type { SchedulableJob } from "./fair-share.ts";
import type { LifecyclePlacement } from "./lifecycle-placement.ts";

/** Returns the disk problem that a worker last reported. */
export type DiskProblemLookup = (worker: string) => string | null;

/** Why a worker gets no task. Placement's one obstacle "closed" is replaced by the worker's status, which says more. */
type WaitCause =
  Exclude<PlacementObstacle, "closed"> | Exclude<WorkerStatus, "open" | "lost"> | "lifecycleSlotsFull";

/** Each description completes the sentence "3 workers are ...". */
const CAUSE_DESCRIPTIONS: Record<WaitCause, string> = {
  away: "disconnected",
  draining: "draining",
  lowDisk: "short of disk",
  lifecycleSlotsFull: "running the most lifecycle tasks that a worker may",
  setAside: "set aside for failing other jobs",
  tooSmall: "too small",
  avoided: "avoided, since the job failed there",
  busy: "full",
  reserved: "holding room for a larger task",
  failedHere: "avoided, since the waiting tasks failed there",
  locality: "passed up for a moment, for one nearer the input",
  slowHere: "too slow",
};

/** The causes for which an explanation names the first few workers, since somebody may need to look at those. */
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
const MAX_NAMED_STRAGGLERS = 3;

const formatPercent = (share: number) => `${Math.round(100 * share)}%`;

/** Says why a job's tasks of one kind are too large for their queue or for every worker. Null if they are not. */
export function findUnschedulableReason(
  { job, queue }: SchedulableJob,
  side: TaskSide,
  { fleet }: PlacementContext,
): Reason | null {
  const demand = job.demands[side];
  const needs = () =>
    `Each ${job.requirements.maps === null ? side : "task"} needs ${describeResources(demand.list())}`;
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
  const { phase, tasks, runningAttempts } = job;
  if (phase === "held") return [];
  if (runningAttempts.length === 0 && cluster.fleet.size === 0)
    return [{ code: "NO_WORKERS", text: "The cluster has no workers." }];
  if (phase === "stopping") {
    const attempts = formatPlural(runningAttempts.length, "attempt");
    return [{ code: "STEP", text: `It is being stopped, and waits for ${attempts} to end.` }];
  }
  if (phase !== "tasks") return [explainLifecycleTask(schedulable, cluster, lifecyclePlacement, getDiskProblem)];
  const side = tasks.map.isFinished ? "reduce" : "map";
  const reasons =
    tasks[side].waiting > 0 ? explainWaitingTasks(schedulable, side, cluster, placement, getDiskProblem) : [];
  return [...reasons, ...explainStragglers(schedulable, side, cluster.now)];
}

function explainLifecycleTask(
  schedulable: SchedulableJob,
  cluster: PlacementContext,
  lifecyclePlacement: LifecyclePlacement,
  getDiskProblem: DiskProblemLookup,
): Reason {
  const { phase, requirements, waitingLifecycleTask } = schedulable.job;
  if (!waitingLifecycleTask) return { code: "STEP", text: `Its ${phase} task is running.` };
  const waitingFor = (cause: string): Reason => ({ code: "STEP", text: `Its ${phase} task is waiting: ${cause}.` });
  if (lifecyclePlacement.isUserAtLimit(requirements.user))
    return waitingFor(`${requirements.user}'s other jobs have all the room that one user may`);
  const workers = describeWorkers(cluster, (worker) => findLifecycleObstacle(worker, schedulable), getDiskProblem);
  return waitingFor(workers || "no worker has room for one");
}

function explainStragglers({ job }: SchedulableJob, side: TaskSide, now: number): Reason[] {
  const stragglers = job.speculation[side].stragglers(job.runningAttemptsOf(side), now);
  return stragglers.slice(0, MAX_NAMED_STRAGGLERS).map(({ attempt, leftMs, usualMs }) => {
    const times = `it may need ${formatDuration(leftMs)} more, and others took ${formatDuration(usualMs)} in all`;
    const hasSecondAttempt = job.tasks[side].at(attempt.index).runningAttempts.length > 1;
    const note = hasSecondAttempt ? " A second attempt is racing it." : "";
    return { code: "SLOW_WORKER", text: `${attempt.id} is slow on the worker ${attempt.worker}: ${times}.${note}` };
  });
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
    const { runningJobs, runningJobsPerUser } = queue.policy;
    const isQueueLimit = queue.runningJobs >= runningJobs;
    const who = isQueueLimit ? "The queue" : `In its queue, ${job.requirements.user}`;
    const maxJobs = isQueueLimit ? runningJobs : runningJobsPerUser;
    return limit(`${who} is at the limit of ${formatPlural(maxJobs, "running job")}.`);
  }
  if (job.tasks[side].running >= job.requirements.tasks[side].maxRunning)
    return limit(`The job is at its own limit of ${formatPlural(job.tasks[side].running, `running ${side}`)}.`);
  if (queue.exceededResource(job.demands[side]) !== undefined)
    return limit(`The queue ${queue.name} is at its maximum of ${describeResources(queue.maximum)}.`);

  const obstacleOn = (worker: FleetWorker) => {
    const choice = placement.evaluate(schedulable, side, worker);
    return typeof choice === "string" ? choice : null;
  };
  const workers = describeWorkers(cluster, obstacleOn, getDiskProblem);
  const waiting = formatPlural(job.tasks[side].waiting, "task");
  const needs = describeResources(job.demands[side].list());
  const cause = workers || "a larger task in its queue comes first";
  const note = schedulable.reservation ? " Room is being held for one as it comes free." : "";
  const reasons: Reason[] = [
    { code: "NO_ROOM", text: `${waiting} cannot start, each needing ${needs}: ${cause}.${note}` },
  ];
  const isAnyFull = [...cluster.fleet.workers.values()].some((worker) => obstacleOn(worker) === "busy");
  return isAnyFull ? [...reasons, describeShare(schedulable, cluster)] : reasons;
}

/** Says why a worker cannot take the job's lifecycle task. A worker that is short of disk may still commit or abort. */
function findLifecycleObstacle(
  worker: FleetWorker,
  { job }: SchedulableJob,
): PlacementObstacle | "lifecycleSlotsFull" | null {
  if (worker.status !== "open" && (worker.status !== "lowDisk" || job.phase === "plan")) return "closed";
  if (worker.isSetAside) return "setAside";
  if (job.blocklist.isUnfit(worker.name)) return "avoided";
  return worker.lifecycleAttempts >= LIFECYCLE_SLOTS ? "lifecycleSlotsFull" : null;
}

/** Groups the workers by obstacle, as in "11 workers are full; 1 worker is draining (ada)". */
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
  shares.refresh();
  const active = [...shares.queues.values()].filter(
    (each) => each.dominantShare > 0 || each.waitingUsers.length > 0,
  );
  const entitledShare = queue.policy.weight / active.reduce((sum, each) => sum + each.policy.weight, 0);
  const users = [...queue.users.values()].filter((each) => each.dominantShare > 0 || each.waitingJobs.at(0)).length;
  let ahead = 0;
  while (user.waitingJobs.at(ahead) && user.waitingJobs.at(ahead) !== schedulable) ahead++;
  const queuePart = `The queue ${queue.name} has ${formatPercent(queue.dominantShare)} of the cluster, and its weight entitles it to ${formatPercent(entitledShare)}.`;
  const sharing = users > 1 ? `, and shares the queue evenly with ${formatPlural(users - 1, "other user")}` : "";
  const userPart = `${job.requirements.user} has ${formatPercent(user.dominantShare)}${sharing}.`;
  const jobPart = ahead > 0 ? ` Ahead of this job are ${formatPlural(ahead, "other")} of the same user's.` : "";
  return { code: "SHARE", text: `${queuePart} ${userPart}${jobPart}` };
}
