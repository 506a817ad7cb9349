// Everything that can stand between a job and its acceptance, in the order in which it is checked.

import { getHeapStatistics } from "node:v8";
import { isAllowedByAcl } from "../../model/acl.ts";
import type { QueueState, UserInfo } from "../../protocol/api.ts";
import { howdahError, type ErrorCode } from "../../model/errors.ts";
import { MAX_MAPS } from "../../model/limits.ts";
import { formatSize } from "../../util/units.ts";
import { ResourceVector, describeResources } from "../../model/resources.ts";
import type { JobSpec, Resources } from "../../model/spec.ts";
import { taskNounOf, isDataJob } from "../../model/job-kinds.ts";
import { countDeclaredTasks } from "../../model/spec-queries.ts";
import { quoteExcerpt, formatCount, findClosestMatch, formatPlural } from "../../util/text.ts";
import type { TrackerSettings } from "../config/schema.ts";

/** A job, and all that the checks need to know of the cluster. They change nothing, so a refusal leaves nothing. */
export interface AdmissionRequest {
  spec: JobSpec;
  specBytes: number;
  user: UserInfo;
  settings: TrackerSettings;
  queueState: QueueState;
  waitingJobs: { inQueue: number; ofUser: number };
  /** What the specs of unfinished jobs take, which is all in the tracker's memory. */
  heldSpecBytes: { inCluster: number; ofUser: number };
  /** What the user's unfinished jobs would hold, with this one and those that are submitted with it. */
  stagedBytes: number;
}

const MAX_HELD_SPEC_BYTES = getHeapStatistics().heap_size_limit / 6;
const MAX_SUGGESTED_QUEUES = 3;

interface AdmissionCheck {
  code: ErrorCode;
  /** What is wrong and what to do, or false. It may rely on the checks before it. */
  findViolation(request: AdmissionRequest): [message: string, remedy: string] | false;
}

const ADMISSION_CHECKS: AdmissionCheck[] = [
  {
    code: "SPEC_TOO_LARGE",
    findViolation: ({ specBytes, settings: { limits } }) =>
      specBytes > limits.specSize && [
        `The job's description takes ${formatPlural(specBytes, "byte")}, and the limit is ${formatSize(limits.specSize)}.`,
        "Move large settings and variables into a shipped file, or ask an administrator to raise limits.specSize.",
      ],
  },
  {
    code: "USER_MISMATCH",
    findViolation: ({ spec, user }) =>
      spec.user !== null &&
      spec.user !== user.name && [
        `The job says that it is from ${quoteExcerpt(spec.user)}, and the token is that of ${user.name}.`,
        "Leave the user's name out of the job, or use that user's token.",
      ],
  },
  {
    code: "QUEUE_UNKNOWN",
    findViolation({ spec, settings }) {
      if (settings.queues.has(spec.queue)) return false;
      const guess = findClosestMatch(spec.queue, settings.queues.keys());
      return [
        `There is no queue named ${quoteExcerpt(spec.queue)}.`,
        guess ? `Did you mean ${guess}?` : "`howdah queue list` shows them.",
      ];
    },
  },
  {
    code: "QUEUE_STOPPED",
    findViolation: ({ spec, queueState }) =>
      queueState === "STOPPED" && [
        `The queue ${spec.queue} is stopped, so it takes no new jobs.`,
        "Choose another, or ask its administrator to start it.",
      ],
  },
  {
    code: "QUEUE_DENIED",
    findViolation: (request) =>
      !isAllowedByAcl(request.user, queueSettingsOf(request).submit) && [
        `The user ${request.user.name} may not submit to the queue ${request.spec.queue}.`,
        `\`howdah queue list\` shows who may submit where.${suggestOtherQueues(request)}`,
      ],
  },
  {
    code: "MEMORY_OVER_LIMIT",
    findViolation: (request) => checkTaskMemory(request, "map") || checkTaskMemory(request, "reduce"),
  },
  {
    code: "OVER_QUEUE_MAXIMUM",
    findViolation(request) {
      const { spec } = request;
      const { maximum } = queueSettingsOf(request);
      const excess = findDemandOverMaximum(spec, maximum);
      return (
        excess !== undefined && [
          `One task needs ${describeResources(excess)}, and the whole queue ${spec.queue} may have at most ${describeResources(Object.entries(maximum))}.`,
          `Ask for less, or choose another queue.${suggestOtherQueues(request)}`,
        ]
      );
    },
  },
  {
    code: "TOO_MANY_TASKS",
    findViolation({ spec, settings: { limits } }) {
      // A job with a plan has its maps checked against both limits there.
      const limit = isDataJob(spec) ? limits.tasksPerJob : Math.min(limits.tasksPerJob, MAX_MAPS);
      return (
        countDeclaredTasks(spec) > limit && [
          `The job asks for ${formatPlural(countDeclaredTasks(spec), "task")}, and the limit is ${formatCount(limit)}.`,
          "Give each task more to do, or ask an administrator to raise limits.tasksPerJob.",
        ]
      );
    },
  },
  {
    code: "QUEUE_FULL",
    findViolation: (request) =>
      request.waitingJobs.inQueue >= queueSettingsOf(request).waitingJobs && [
        `The queue ${request.spec.queue} is at its limit of ${formatPlural(queueSettingsOf(request).waitingJobs, "waiting job")}.`,
        "Submit again once some have started, or choose another queue.",
      ],
  },
  {
    code: "TOO_MANY_WAITING",
    findViolation: ({ user, waitingJobs, settings: { limits } }) =>
      waitingJobs.ofUser >= limits.waitingJobsPerUser && [
        `The user ${user.name} is at the limit of ${formatPlural(limits.waitingJobsPerUser, "waiting job")}.`,
        "Submit again once some have started. One job with --array can take the place of many.",
      ],
  },
  {
    code: "SPECS_QUOTA",
    findViolation({ specBytes, heldSpecBytes: { inCluster, ofUser }, user, settings: { limits } }) {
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
    findViolation: ({ spec, user, stagedBytes, settings: { limits } }) =>
      spec.files.length > 0 &&
      stagedBytes > limits.stagedPerUser &&
      describeStagingQuotaExceeded(user.name, stagedBytes, limits.stagedPerUser),
  },
];

/** Throws the first objection. */
export function checkAdmission(request: AdmissionRequest): void {
  for (const check of ADMISSION_CHECKS) {
    const violation = check.findViolation(request);
    if (violation) throw howdahError(check.code, ...violation);
  }
}

export function describeStagingQuotaExceeded(
  user: string,
  bytes: number,
  quota: number,
): [message: string, remedy: string] {
  return [
    `The files of ${user}'s unfinished jobs would take ${formatSize(bytes)} on the tracker, and the quota is ${formatSize(quota)}.`,
    "Wait for some jobs to end, ship less, or ask an administrator to raise limits.stagedPerUser.",
  ];
}

const queueSettingsOf = ({ spec, settings }: AdmissionRequest) => settings.queues.get(spec.queue)!;

function findDemandOverMaximum(spec: JobSpec, maximum: Resources): ReturnType<ResourceVector["list"]> | undefined {
  return [spec.resources.map, ...(isDataJob(spec) && spec.reduces !== 0 ? [spec.resources.reduce] : [])]
    .map((resources) => ResourceVector.of(resources).list())
    .find((demand) => demand.some(([name, amount]) => amount > (maximum[name] ?? Infinity)));
}

/** A sentence that names the queues which this user may use and whose maximums the job fits, if there are any. */
function suggestOtherQueues({ spec, user, settings }: AdmissionRequest): string {
  const names = [...settings.queues]
    .filter(([, { submit, maximum }]) => isAllowedByAcl(user, submit) && !findDemandOverMaximum(spec, maximum))
    .map(([name]) => name);
  return names.length > 0 ? ` Try ${names.slice(0, MAX_SUGGESTED_QUEUES).join(" or ")}.` : "";
}

function checkTaskMemory(
  request: AdmissionRequest,
  kind: "map" | "reduce",
): ReturnType<AdmissionCheck["findViolation"]> {
  const limit = Math.min(queueSettingsOf(request).taskMemory ?? Infinity, request.settings.limits.taskMemory);
  const asked = request.spec.resources[kind].memory ?? 0;
  return (
    asked > limit && [
      `The job asks for ${formatSize(asked)} for each ${taskNounOf(request.spec, kind)}, and the most that the queue ${request.spec.queue} gives is ${formatSize(limit)}.`,
      "Ask for less, or choose another queue.",
    ]
  );
}
