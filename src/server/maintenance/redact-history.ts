// Release 0.1 stored jobs' names, statuses and failures with their secrets. The first later tracker removes the
// secrets.

import { setImmediate as nextTurn } from "node:timers/promises";
import { errorMessage, type Failure } from "../../model/errors.ts";
import { redactText } from "../../model/secrets/detection.ts";
import { Redactor } from "../../model/secrets/redactor.ts";
import type { Log } from "../../system/log.ts";
import { idempotencyKeyOf, toSubmissionColumn } from "../db/job-queries.ts";
import {
  saveRedactedJob,
  vacuumSqlite,
  markHistoryRedacted,
  listJobPage,
  listFailurePage,
  saveRedactedFailure,
  listAuditPage,
  saveRedactedAuditDetail,
} from "../db/redaction-queries.ts";
import type { DbWrite, JobRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { JobQueryService } from "../jobs/query-service.ts";

interface RedactionDependencies {
  log: Log;
  database: TrackerDatabase;
  jobQueries: JobQueryService;
}

/** The jobs whose names hold a secret, by job id. */
type RedactedNames = Map<string, { serial: number; from: string; to: string }>;

const ROWS_PER_PAGE = 500;

/** Redacts the history once, before any job is recovered or shown. If it is interrupted, the next start repeats it. */
export async function redactHistory(deps: RedactionDependencies, dialect: "sqlite" | "postgres"): Promise<void> {
  const { database, log } = deps;
  if (database.cluster.is_redacted) return;
  log.info("removing secrets from the history that an earlier release stored");
  const renames = await redactJobs(deps);
  await redactAudit(database, renames);
  // The names are redacted last, because the old names are needed to find the secrets in the audit log.
  const nameWrites = [...renames.values()].map(({ serial, to }) => saveRedactedJob(serial, { name: to }));
  await writeOrYield(database, nameWrites);

  try {
    if (dialect === "sqlite") await vacuumSqlite(database.db); // PostgreSQL vacuums by itself.
  } catch (error) {
    log.warn(
      { reason: errorMessage(error) },
      "the database could not be vacuumed, which the next start tries again",
    );
    return;
  }
  await writeOrYield(database, [markHistoryRedacted()]);
}

async function redactJobs({ database, jobQueries }: RedactionDependencies): Promise<RedactedNames> {
  const renames: RedactedNames = new Map();
  let after = 0;
  for (;;) {
    const rows = await listJobPage(database.db, { after, limit: ROWS_PER_PAGE });
    if (rows.length === 0) return renames;
    after = rows.at(-1)!.serial;
    const writes: DbWrite[] = [];
    for (const row of rows) {
      // If the spec cannot be read, the redactor still finds the secrets that match its patterns.
      const redactor = new Redactor(await jobQueries.readSpec(row).catch(() => ({})));
      const name = redactor.redactText(row.name, "command");
      if (name !== row.name) renames.set(database.jobIdOf(row), { serial: row.serial, from: row.name, to: name });
      writes.push(...redactProgress(row, redactor));
      for await (const page of redactFailures(database, row.serial, redactor)) {
        writes.push(...page);
        if (writes.length >= ROWS_PER_PAGE) await writeOrYield(database, writes.splice(0));
      }
    }
    await writeOrYield(database, writes);
  }
}

function redactProgress(row: JobRow, redactor: Redactor): DbWrite[] {
  const redact = (json: string) => JSON.stringify(redactor.redactStoredJob(JSON.parse(json) as object));
  const status = redact(row.status);
  const findings = redact(row.findings);
  const key = idempotencyKeyOf(row);
  const submission = key === null ? row.submission : toSubmissionColumn(key);
  if (status === row.status && findings === row.findings && submission === row.submission) return [];
  return [saveRedactedJob(row.serial, { status, findings, submission })];
}

async function* redactFailures(
  database: TrackerDatabase,
  serial: number,
  redactor: Redactor,
): AsyncGenerator<DbWrite[]> {
  let after = -1;
  for (;;) {
    const rows = await listFailurePage(database.db, serial, { after, limit: ROWS_PER_PAGE });
    yield rows.flatMap(({ number, kind, task, failure: stored }) => {
      const taskRedactor = kind === "map" ? redactor.forTask(task) : redactor;
      const failure = JSON.stringify(taskRedactor.redactStoredFailure(JSON.parse(stored) as Failure));
      return failure === stored ? [] : saveRedactedFailure(serial, number, failure);
    });
    if (rows.length < ROWS_PER_PAGE) return;
    after = rows.at(-1)!.number;
  }
}

async function redactAudit(database: TrackerDatabase, renames: RedactedNames): Promise<void> {
  let after = 0;
  for (;;) {
    const rows = await listAuditPage(database.db, { after, limit: ROWS_PER_PAGE });
    if (rows.length === 0) return;
    after = rows.at(-1)!.id;
    const writes = rows.flatMap(({ id, target, detail: stored }) => {
      const rename = renames.get(target);
      const renamed = rename
        ? stored.replace(JSON.stringify(rename.from), () => JSON.stringify(rename.to))
        : stored;
      const detail = redactText(renamed, "output");
      return detail === stored ? [] : saveRedactedAuditDetail(id, detail);
    });
    await writeOrYield(database, writes);
  }
}

/** Yields to other work even if there is nothing to write, so that a leader's lease is renewed meanwhile. */
function writeOrYield(database: TrackerDatabase, writes: DbWrite[]): Promise<void> {
  return writes.length > 0 ? database.tryWrite({ writes }) : nextTurn();
}
