// Everything that can stand between a job and its acceptance, in the order in which it is checked.

import { getHeapStatistics } from "node:v8";
import { passes } from "../../model/acl.ts";
import type { QueueState, UserInfo } from "../../protocol/api.ts";
import { refusal, type ErrorCode } from "../../model/errors.ts";
import { countTasks } from "../../model/indexes.ts";
import { MAX_MAPS } from "../../model/limits.ts";
import { formatSize } from "../../util/units.ts";
import { Amounts, describeResources } from "../../model/resources.ts";
import { hasData, type JobSpec, type Resources } from "../../model/spec.ts";
import { excerpt, formatCount, nearest, plural } from "../../util/text.ts";
import type { Settings } from "../config/schema.ts";

/** A job, and all that the checks need to know of the cluster. They change nothing, so a refusal leaves nothing. */
export interface Application {
  spec: JobSpec;
  specBytes: number;
  user: UserInfo;
  settings: Settings;
  queueState: QueueState;
  waitingJobs: { inQueue: number; ofUser: number };
  /** What the specs of unfinished jobs take, which is all in the tracker's memory. */
  heldSpecBytes: { inCluster: number; ofUser: number };
  /** What the user's unfinished jobs would hold, with this one and those that are submitted with it. */
  stagedBytes: number;
}

const MAX_HELD_SPEC_BYTES = getHeapStatistics().heap_size_limit / 6;
const MAX_ALTERNATIVES = 3;

interface Check {
  code: ErrorCode;
  /** What is wrong and what to do, or false. It may rely on the checks before it. */
  objection(application: Application): [message: string, remedy: string] | false;
}

const CHECKS: Check[] = [
  {
    code: "SPEC_TOO_LARGE",
    objection: ({ specBytes, settings: { limits } }) =>
      specBytes > limits.specSize && [
        `The job's description takes ${plural(specBytes, "byte")}, and the limit is ${formatSize(limits.specSize)}.`,
        "Move large settings and variables into a shipped file, or ask an administrator to raise limits.specSize.",
      ],
  },
  {
    code: "USER_MISMATCH",
    objection: ({ spec, user }) =>
      spec.user !== null &&
      spec.user !== user.name && [
        `The job says that it is from ${excerpt(spec.user)}, and the token is that of ${user.name}.`,
        "Leave the user's name out of the job, or use that user's token.",
      ],
  },
  {
    code: "QUEUE_UNKNOWN",
    objection({ spec, settings }) {
      if (settings.queues.has(spec.queue)) return false;
      const guess = nearest(spec.queue, settings.queues.keys());
      return [
        `There is no queue named ${excerpt(spec.queue)}.`,
        guess ? `Did you mean ${guess}?` : "`howdah queue list` shows them.",
      ];
    },
  },
  {
    code: "QUEUE_STOPPED",
    objection: ({ spec, queueState }) =>
      queueState === "STOPPED" && [
        `The queue ${spec.queue} is stopped, so it takes no new jobs.`,
        "Choose another, or ask its administrator to start it.",
      ],
  },
  {
    code: "QUEUE_DENIED",
    objection: (job) =>
      !passes(job.user, queueOf(job).submit) && [
        `The user ${job.user.name} may not submit to the queue ${job.spec.queue}.`,
        `\`howdah queue list\` shows who may submit where.${alternativesFor(job)}`,
      ],
  },
  { code: "MEMORY_OVER_LIMIT", objection: (job) => memoryObjection(job, "map") || memoryObjection(job, "reduce") },
  {
    code: "OVER_QUEUE_MAXIMUM",
    objection(job) {
      const { spec } = job;
      const { maximum } = queueOf(job);
      const excess = demandOver(spec, maximum);
      return (
        excess !== undefined && [
          `One task needs ${describeResources(excess)}, and the whole queue ${spec.queue} may have at most ${describeResources(Object.entries(maximum))}.`,
          `Ask for less, or choose another queue.${alternativesFor(job)}`,
        ]
      );
    },
  },
  {
    code: "TOO_MANY_TASKS",
    objection({ spec, settings: { limits } }) {
      const limit = spec.kind === "command" ? Math.min(limits.tasksPerJob, MAX_MAPS) : limits.tasksPerJob;
      return (
        declaredTasks(spec) > limit && [
          `The job asks for ${plural(declaredTasks(spec), "task")}, and the limit is ${formatCount(limit)}.`,
          "Give each task more to do, or ask an administrator to raise limits.tasksPerJob.",
        ]
      );
    },
  },
  {
    code: "QUEUE_FULL",
    objection: (job) =>
      job.waitingJobs.inQueue >= queueOf(job).waitingJobs && [
        `The queue ${job.spec.queue} is at its limit of ${plural(queueOf(job).waitingJobs, "waiting job")}.`,
        "Submit again once some have started, or choose another queue.",
      ],
  },
  {
    code: "TOO_MANY_WAITING",
    objection: ({ user, waitingJobs, settings: { limits } }) =>
      waitingJobs.ofUser >= limits.waitingJobsPerUser && [
        `The user ${user.name} is at the limit of ${plural(limits.waitingJobsPerUser, "waiting job")}.`,
        "Submit again once some have started. One job with --array can take the place of many.",
      ],
  },
  {
    code: "SPECS_QUOTA",
    objection({ specBytes, heldSpecBytes: { inCluster, ofUser }, user, settings: { limits } }) {
      const remedy = "Submit again once some have ended. Smaller environments, or one job with --array, take less.";
      if (ofUser + specBytes > limits.specsPerUser) {
        return [
          `The descriptions of ${user.name}'s unfinished jobs would pass the limit of ${formatSize(limits.specsPerUser)}.`,
          remedy,
        ];
      }
      return (
        inCluster + specBytes > MAX_HELD_SPEC_BYTES && ["The tracker's memory is full of unfinished jobs.", remedy]
      );
    },
  },
  {
    code: "STAGING_QUOTA",
    objection: ({ spec, user, stagedBytes, settings: { limits } }) =>
      spec.files.length > 0 &&
      stagedBytes > limits.stagedPerUser &&
      overQuota(user.name, stagedBytes, limits.stagedPerUser),
  },
];

/** Throws the first objection. */
export function admit(application: Application): void {
  for (const check of CHECKS) {
    const objection = check.objection(application);
    if (objection) throw refusal(check.code, ...objection);
  }
}

export function overQuota(user: string, bytes: number, quota: number): [message: string, remedy: string] {
  return [
    `The files of ${user}'s unfinished jobs would take ${formatSize(bytes)} on the tracker, and the quota is ${formatSize(quota)}.`,
    "Wait for some jobs to end, ship less, or ask an administrator to raise limits.stagedPerUser.",
  ];
}

const queueOf = ({ spec, settings }: Application) => settings.queues.get(spec.queue)!;

function demandOver(spec: JobSpec, maximum: Resources): ReturnType<Amounts["list"]> | undefined {
  return [spec.resources.map, ...(hasData(spec) && spec.reduces !== 0 ? [spec.resources.reduce] : [])]
    .map((resources) => Amounts.of(resources).list())
    .find((demand) => demand.some(([name, amount]) => amount > (maximum[name] ?? Infinity)));
}

/** A sentence that names the queues which this user may use and whose maximums the job fits, if there are any. */
function alternativesFor({ spec, user, settings }: Application): string {
  const names = [...settings.queues]
    .filter(([, { submit, maximum }]) => passes(user, submit) && !demandOver(spec, maximum))
    .map(([name]) => name);
  return names.length > 0 ? ` Try ${names.slice(0, MAX_ALTERNATIVES).join(" or ")}.` : "";
}

function memoryObjection(job: Application, kind: "map" | "reduce"): ReturnType<Check["objection"]> {
  const limit = Math.min(queueOf(job).taskMemory ?? Infinity, job.settings.limits.taskMemory);
  const asked = job.spec.resources[kind].memory ?? 0;
  return (
    asked > limit && [
      `The job asks for ${formatSize(asked)} for each ${job.spec.kind === "command" ? "task" : kind}, and the most that the queue ${job.spec.queue} gives is ${formatSize(limit)}.`,
      "Ask for less, or choose another queue.",
    ]
  );
}

/** Only the plan knows how many maps the input makes, and it checks them against the same limit. */
function declaredTasks(spec: JobSpec): number {
  if (spec.kind === "command") return countTasks(spec.indexes);
  if (spec.kind !== "mapreduce") return spec.kind === "typescript" ? (spec.reduces ?? 0) : 0;
  const { splitting } = spec.input;
  return spec.reduces + ((splitting.kind === "bytes" && splitting.wantedMaps) || 0);
}
