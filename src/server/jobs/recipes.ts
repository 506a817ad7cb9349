import type { Readable } from "node:stream";
import type { Recipe } from "../../protocol/api.ts";
import { refusal } from "../../model/errors.ts";
import type { JobId } from "../../model/ids.ts";
import type { Job } from "../../model/work.ts";
import { denied } from "../auth/acls.ts";
import { act, type Caller } from "../auth/audit.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import type { Parts } from "../parts.ts";
import { recipeOf } from "../../tracker/recipe.ts";
import { allAttempts } from "../db/attempt-queries.ts";
import type { JobRow } from "../db/tables.ts";

// A job's environment and files are its owner's alone, whoever else may see or kill the job.

type Needs = Pick<Parts, "store" | "views" | "staging">;

/** With `map`, it has that task's work. */
export async function readRecipe(
  parts: Needs,
  caller: Caller,
  id: JobId,
  map: number | undefined,
): Promise<Recipe> {
  const { row, job } = await ownJob(parts, caller, id);
  const attempts = await allAttempts(parts.store.db, row.serial);
  const record = new JobRecord(job);
  record.recall(attempts);
  record.state = row.state;
  parts.store.audit(act(caller, "job.recipe", id));
  return recipeOf(record, attempts.some(({ kind, index }) => kind === "map" && index === map) ? [map!] : []);
}

export async function openStagedFile(parts: Needs, caller: Caller, id: JobId, sha256: string): Promise<Readable> {
  const { job } = await ownJob(parts, caller, id);
  const isShipped = job.spec.files.some(({ staged }) => staged?.sha256 === sha256);
  const file = isShipped && (await parts.staging.read(job.user, sha256));
  if (file) return file.stream;
  throw refusal(
    "NOT_FOUND",
    "The tracker no longer has that file of the job's.",
    "It keeps them for the time that keep.stagedFiles sets.",
  );
}

async function ownJob({ views }: Needs, { user }: Caller, id: JobId): Promise<{ row: JobRow; job: Job }> {
  const row = await views.find(user, "view", id);
  if (row.user_name !== user.name)
    throw denied(
      user,
      `run ${id} again`,
      "Its environment and its files are for its owner alone. Submit a job of your own.",
    );
  const spec = await views.specOf(row);
  return { row, job: { id, nonce: row.nonce, user: row.user_name, spec } };
}
