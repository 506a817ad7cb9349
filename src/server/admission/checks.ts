// The checks that a job must pass to be accepted. To add a check, write a function that throws a `HowdahError`, and add
// it to ADMISSION_CHECKS. A check stores nothing, so a refusal leaves nothing behind.

import { getHeapStatistics } from "node:v8";
import { isAllowedByAcl } from "../../model/acl.ts";
import { howdahError } from "../../model/errors.ts";
import { taskNounOf, isDataJob } from "../../model/job-kinds.ts";
import { MAX_MAPS } from "../../model/limits.ts";
import { describeResources, ResourceVector } from "../../model/resources.ts";
import { isFailedOrKilled } from "../../model/resubmission/fingerprint.ts";
import { predecessorJobOf, alreadyRerunError } from "../../model/resubmission/rerun.ts";
import { countDeclaredTasks } from "../../model/spec-queries.ts";
import type { JobSpec, Resources } from "../../model/spec.ts";
import type { UserInfo, QueueState } from "../../protocol/api.ts";
import { assertDefined } from "../../util/assert.ts";
import { formatPlural, quoteExcerpt, findClosestMatch, formatCount } from "../../util/text.ts";
import { formatSize } from "../../util/units.ts";
import { accessDeniedError } from "../auth/acls.ts";
import type { TrackerSettings, QueueSettings } from "../config/schema.ts";
import type { CredentialManager } from "../credentials/credential-manager.ts";
import type { DiskSpaceGuard } from "../disk-space-guard.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import { stagingQuotaError } from "../staging/staging-area.ts";

/** What a check of the stage `submission` sees. */
export interface SubmissionFacts {
  user: UserInfo;
  /** The submitted spec, and the specs of its steps if it is a pipeline. */
  specs: JobSpec[];
  jobQueries: JobQueryService;
  credentials: CredentialManager;
  /** Adds a warning to the job, for something that is no reason to refuse it. */
  warn: (text: string) => void;
}

/** What a check of the stage `job` sees. The counts include the jobs that come earlier in the same pipeline. */
export interface JobFacts {
  spec: JobSpec;
  specBytes: number;
  user: UserInfo;
  settings: TrackerSettings;
  queueState: QueueState;
  waitingJobs: { inQueue: number; ofUser: number };
  /** The size of the specs of unfinished jobs, which are all in the tracker's memory. */
  heldSpecBytes: { inCluster: number; ofUser: number };
  /** The size that the user's staged files would have with the whole submission. */
  stagedBytes: number;
}

/** What a check of the stage `tracker` sees. */
export interface TrackerFacts {
  disk: DiskSpaceGuard;
}

/**
 * The stages run in this order. A `submission` check runs once, and may wait for the database or the network. A `job`
 * check runs for the job and for each of its steps, and a `tracker` check runs once. Those two stages are synchronous,
 * so that nothing changes between a check of a quota and the reservation that follows it.
 */
type AdmissionCheck =
  | { stage: "submission"; check: (facts: SubmissionFacts) => Promise<void> }
  | { stage: "job"; check: (facts: JobFacts) => void }
  | { stage: "tracker"; check: (facts: TrackerFacts) => void };

/** The first check that throws refuses the submission, so each check may rely on the ones before it. */
export const ADMISSION_CHECKS: readonly AdmissionCheck[] = [
  { stage: "submission", check: dependenciesAreVisible },
  { stage: "submission", check: credentialsAreValid },
  { stage: "submission", check: rerunsAreAllowed },
  { stage: "job", check: specIsWithinSizeLimit },
  { stage: "job", check: userMatchesToken },
  { stage: "job", check: queueExists },
  { stage: "job", check: queueIsRunning },
  { stage: "job", check: userMaySubmitToQueue },
  { stage: "job", check: taskMemoryIsWithinLimit },
  { stage: "job", check: tasksFitQueueMaximum },
  { stage: "job", check: taskCountIsWithinLimit },
  { stage: "job", check: queueHasRoom },
  { stage: "job", check: userIsWithinWaitingLimit },
  { stage: "job", check: specsAreWithinQuota },
  { stage: "job", check: stagedFilesAreWithinQuota },
  { stage: "tracker", check: diskHasRoom },
];

/** The specs of all unfinished jobs are in memory, and may take only a sixth of the heap, measured as JSON. */
const MAX_HELD_SPEC_BYTES = getHeapStatistics().heap_size_limit / 6;
const MAX_SUGGESTED_QUEUES = 3;

async function dependenciesAreVisible({ user, specs, jobQueries }: SubmissionFacts): Promise<void> {
  const dependencies = new Set(specs.flatMap(({ after }) => after));
  for (const job of dependencies) await jobQueries.findAuthorized(user, "view", job);
}

async function credentialsAreValid({ user, specs, credentials, warn }: SubmissionFacts): Promise<void> {
  // Most steps of a pipeline have the same credentials, which are checked once.
  const distinct = new Map(specs.map(({ stores }) => [JSON.stringify(stores), stores]));
  for (const stores of distinct.values()) {
    if (!stores) continue;
    for (const warning of await credentials.check(user.name, stores)) warn(warning);
  }
}

async function rerunsAreAllowed({ user, specs, jobQueries }: SubmissionFacts): Promise<void> {
  const earlierJobs = specs.flatMap((spec) => predecessorJobOf(spec) ?? []);
  if (new Set(earlierJobs).size < earlierJobs.length)
    throw howdahError(
      "BAD_REQUEST",
      "Two jobs of the pipeline are reruns of one job.",
      "A job has one rerun at most.",
    );
  for (const id of earlierJobs) {
    const job = await jobQueries.details(user, id);
    if (job.user !== user.name) throw accessDeniedError(user, `run ${id} again`, "That is for its owner alone.");
    if (job.rerunAs) throw alreadyRerunError(id, job.rerunAs);
    if (!isFailedOrKilled(job.state))
      throw howdahError("CONFLICT", `${id} has not failed or been killed.`, "Only such a job can be run again.");
  }
}

function specIsWithinSizeLimit({ specBytes, settings: { limits } }: JobFacts): void {
  if (specBytes <= limits.specSize) return;
  throw howdahError(
    "SPEC_TOO_LARGE",
    `The job's description takes ${formatPlural(specBytes, "byte")}, and the limit is ${formatSize(limits.specSize)}.`,
    "Move large settings and variables into a shipped file, or ask an administrator to raise limits.specSize.",
  );
}

function userMatchesToken({ spec, user }: JobFacts): void {
  if (spec.user === null || spec.user === user.name) return;
  throw howdahError(
    "USER_MISMATCH",
    `The job says that it is from ${quoteExcerpt(spec.user)}, and the token is that of ${user.name}.`,
    "Leave the user's name out of the job, or use that user's token.",
  );
}

function queueExists({ spec, settings }: JobFacts): void {
  if (settings.queues.has(spec.queue)) return;
  const guess = findClosestMatch(spec.queue, settings.queues.keys());
  throw howdahError(
    "QUEUE_UNKNOWN",
    `There is no queue named ${quoteExcerpt(spec.queue)}.`,
    guess ? `Did you mean ${guess}?` : "`howdah queue list` shows them.",
  );
}

function queueIsRunning({ spec, queueState }: JobFacts): void {
  if (queueState !== "STOPPED") return;
  throw howdahError(
    "QUEUE_STOPPED",
    `The queue ${spec.queue} is stopped, so it takes no new jobs.`,
    "Choose another, or ask its administrator to start it.",
  );
}

function userMaySubmitToQueue(facts: JobFacts): void {
  const { spec, user } = facts;
  if (isAllowedByAcl(user, queueSettingsOf(facts).submit)) return;
  throw howdahError(
    "QUEUE_DENIED",
    `The user ${user.name} may not submit to the queue ${spec.queue}.`,
    `\`howdah queue list\` shows who may submit where.${suggestOtherQueues(facts)}`,
  );
}

function taskMemoryIsWithinLimit(facts: JobFacts): void {
  const { spec, settings } = facts;
  const limitBytes = Math.min(queueSettingsOf(facts).taskMemory ?? Infinity, settings.limits.taskMemory);
  for (const kind of ["map", "reduce"] as const) {
    const askedBytes = spec.resources[kind].memory ?? 0;
    if (askedBytes <= limitBytes) continue;
    throw howdahError(
      "MEMORY_OVER_LIMIT",
      `The job asks for ${formatSize(askedBytes)} for each ${taskNounOf(spec, kind)}, and the most that the queue ${spec.queue} gives is ${formatSize(limitBytes)}.`,
      "Ask for less, or choose another queue.",
    );
  }
}

function tasksFitQueueMaximum(facts: JobFacts): void {
  const { spec } = facts;
  const { maximum } = queueSettingsOf(facts);
  const excess = findDemandOverMaximum(spec, maximum);
  if (!excess) return;
  throw howdahError(
    "OVER_QUEUE_MAXIMUM",
    `One task needs ${describeResources(excess)}, and the whole queue ${spec.queue} may have at most ${describeResources(Object.entries(maximum))}.`,
    `Ask for less, or choose another queue.${suggestOtherQueues(facts)}`,
  );
}

function taskCountIsWithinLimit({ spec, settings: { limits } }: JobFacts): void {
  // A data job's maps are not known yet. Its plan task counts them, and applies the limits.
  const limit = isDataJob(spec) ? limits.tasksPerJob : Math.min(limits.tasksPerJob, MAX_MAPS);
  const tasks = countDeclaredTasks(spec);
  if (tasks <= limit) return;
  throw howdahError(
    "TOO_MANY_TASKS",
    `The job asks for ${formatPlural(tasks, "task")}, and the limit is ${formatCount(limit)}.`,
    "Give each task more to do, or ask an administrator to raise limits.tasksPerJob.",
  );
}

function queueHasRoom(facts: JobFacts): void {
  const limit = queueSettingsOf(facts).waitingJobs;
  if (facts.waitingJobs.inQueue < limit) return;
  throw howdahError(
    "QUEUE_FULL",
    `The queue ${facts.spec.queue} is at its limit of ${formatPlural(limit, "waiting job")}.`,
    "Submit again once some have started, or choose another queue.",
  );
}

function userIsWithinWaitingLimit({ user, waitingJobs, settings: { limits } }: JobFacts): void {
  if (waitingJobs.ofUser < limits.waitingJobsPerUser) return;
  throw howdahError(
    "TOO_MANY_WAITING",
    `The user ${user.name} is at the limit of ${formatPlural(limits.waitingJobsPerUser, "waiting job")}.`,
    "Submit again once some have started. One job with --array can take the place of many.",
  );
}

function specsAreWithinQuota({ specBytes, heldSpecBytes, user, settings: { limits } }: JobFacts): void {
  const remedy = "Submit again once some have ended. Smaller environments, or one job with --array, take less.";
  if (heldSpecBytes.ofUser + specBytes > limits.specsPerUser)
    throw howdahError(
      "SPECS_QUOTA",
      `The descriptions of ${user.name}'s unfinished jobs would pass the limit of ${formatSize(limits.specsPerUser)}.`,
      remedy,
    );
  if (heldSpecBytes.inCluster + specBytes > MAX_HELD_SPEC_BYTES)
    throw howdahError("SPECS_QUOTA", "The tracker's memory is full of unfinished jobs.", remedy);
}

function stagedFilesAreWithinQuota({ spec, user, stagedBytes, settings: { limits } }: JobFacts): void {
  if (spec.files.length > 0 && stagedBytes > limits.stagedPerUser)
    throw stagingQuotaError(user.name, stagedBytes, limits.stagedPerUser);
}

function diskHasRoom({ disk }: TrackerFacts): void {
  disk.checkRoom();
}

function queueSettingsOf({ spec, settings }: JobFacts): QueueSettings {
  return assertDefined(settings.queues.get(spec.queue), "queueExists is checked first");
}

/** Finds the resources of a task that exceed a queue's maximum, if the job has such a task. */
function findDemandOverMaximum(spec: JobSpec, maximum: Resources): ReturnType<ResourceVector["list"]> | undefined {
  const mayHaveReduces = isDataJob(spec) && spec.reduces !== 0;
  const requests = mayHaveReduces ? [spec.resources.map, spec.resources.reduce] : [spec.resources.map];
  return requests
    .map((resources) => ResourceVector.of(resources).list())
    .find((demand) => demand.some(([name, amount]) => amount > (maximum[name] ?? Infinity)));
}

/** A sentence that names the queues which this user may use and whose maximums the job fits, if there are any. */
function suggestOtherQueues({ spec, user, settings }: JobFacts): string {
  const names = [...settings.queues]
    .filter(([, { submit, maximum }]) => isAllowedByAcl(user, submit) && !findDemandOverMaximum(spec, maximum))
    .map(([name]) => name);
  return names.length > 0 ? ` Try ${names.slice(0, MAX_SUGGESTED_QUEUES).join(" or ")}.` : "";
}
