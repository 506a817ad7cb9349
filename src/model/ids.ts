// Ids have Hadoop's form, which scripts take apart: job_<term>_0001, attempt_<term>_0001_m_000000_0.

export type JobId = `job_${string}`;
export type TaskId = `task_${string}`;
export type AttemptId = `attempt_${string}`;

/** Plan, commit and abort are the lifecycle tasks. The tasks of a command job are maps. */
export type TaskKind = "plan" | "map" | "reduce" | "commit" | "abort";

const TASK_KIND_LETTERS: Record<TaskKind, string> = { plan: "p", map: "m", reduce: "r", commit: "c", abort: "a" };

export function formatJobId(term: number, serial: number): JobId {
  return `job_${term}_${String(serial).padStart(4, "0")}`;
}

/** Returns a function that names the attempts at a job's tasks of one kind. */
export function createAttemptIdFormatter(job: JobId, kind: TaskKind): (index: number, serial: number) => AttemptId {
  const prefix = ["attempt", job.slice("job_".length), TASK_KIND_LETTERS[kind], ""].join("_");
  return (index, serial) => `${prefix}${String(index).padStart(6, "0")}_${serial}` as AttemptId;
}

export function taskIdOfAttempt(attempt: AttemptId): TaskId {
  return `task_${attempt.slice("attempt_".length, attempt.lastIndexOf("_"))}`;
}

export function jobIdOfAttempt(attempt: AttemptId): JobId {
  return `job_${attempt.split("_").slice(1, 3).join("_")}`;
}

/** The number of the attempt's task, from 0. */
export const taskIndexOf = (attempt: AttemptId): number => Number(attempt.split("_")[4]);

/** The number of the attempt among its task's attempts, from 0. */
export const attemptSerialOf = (attempt: AttemptId): number => Number(attempt.split("_")[5]);

export function jobSerialOf(job: JobId): number {
  return Number(job.slice(job.lastIndexOf("_") + 1));
}

/** The middle number of a job's id. As in Hadoop, each start of a tracker has its own. */
export const jobTermOf = (job: JobId): number => Number(job.split("_")[1]);

export const isJobId = (text: string): text is JobId => /^job_\d{1,15}_\d{4,15}$/.test(text);

export const isAttemptId = (text: string): text is AttemptId =>
  /^attempt_\d{1,15}_\d{4,15}_[pmrca]_\d{6}_\d{1,15}$/.test(text);

/** False for the lifecycle tasks. */
export const isMapOrReduce = (kind: TaskKind): kind is "map" | "reduce" => kind === "map" || kind === "reduce";

/**
 * An environment variable that a task's processes inherit, so that they can be found after leaving their process
 * group.
 */
export const PROCESS_TAG_VARIABLE = "HOWDAH_PROCESS_TAG";

/**
 * A job's tag is a prefix of its attempts' tags. Each worker makes its own tags, because workers may share a machine.
 */
export function attemptProcessTag(jobTag: string, attempt: AttemptId): string {
  return `${jobTag}${attempt}/`;
}

export function jobProcessTagOf(tag: string): string {
  return tag.slice(0, tag.indexOf("/") + 1);
}

/** When the job with this nonce was submitted. Release 0.1 made nonces without a time, which count as the oldest. */
export function nonceTimestampMs(nonce: string | undefined): number {
  return nonce?.[14] === "7" ? Number.parseInt(nonce.slice(0, 8) + nonce.slice(9, 13), 16) : 0;
}
