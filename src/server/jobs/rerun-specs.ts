import type { Readable } from "node:stream";
import type { RerunSpec } from "../../model/resubmission/rerun.ts";
import { howdahError } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { accessDeniedError } from "../auth/acls.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import type { Parts } from "../parts.ts";
import { buildRerunSpec } from "../../tracker/rerun-spec.ts";
import { loadAttemptsOfJob } from "../db/attempt-queries.ts";
import type { JobRow } from "../db/tables.ts";

// A job's environment and files are its owner's alone, whoever else may see or kill the job.

type Needs = Pick<Parts, "store" | "views" | "staging">;

/** With `map`, it has that task's work. */
export async function readRerunSpec(
  parts: Needs,
  caller: Caller,
  id: JobId,
  map: number | undefined,
): Promise<RerunSpec> {
  const { row, job } = await loadOwnJob(parts, caller, id);
  const attempts = await loadAttemptsOfJob(parts.store.db, row.serial);
  const record = new JobRecord(job);
  record.recoverAttempts(attempts);
  record.state = row.state;
  parts.store.audit(auditEntry(caller, "job.recipe", id));
  return buildRerunSpec(record, attempts.some(({ kind, index }) => kind === "map" && index === map) ? [map!] : []);
}

export async function openStagedFile(parts: Needs, caller: Caller, id: JobId, sha256: string): Promise<Readable> {
  const { job } = await loadOwnJob(parts, caller, id);
  const isShipped = job.spec.files.some(({ staged }) => staged?.sha256 === sha256);
  const file = isShipped && (await parts.staging.read(job.user, sha256));
  if (file) return file.stream;
  throw howdahError(
    "NOT_FOUND",
    "The tracker no longer has that file of the job's.",
    "It keeps them for the time that keep.stagedFiles sets.",
  );
}

async function loadOwnJob(
  { views }: Needs,
  { user }: Caller,
  id: JobId,
): Promise<{ row: JobRow; job: SubmittedJob }> {
  const row = await views.findAuthorized(user, "view", id);
  if (row.user_name !== user.name)
    throw accessDeniedError(
      user,
      `run ${id} again`,
      "Its environment and its files are for its owner alone. Submit a job of your own.",
    );
  const spec = await views.readSpec(row);
  return { row, job: { id, nonce: row.nonce, user: row.user_name, spec } };
}
