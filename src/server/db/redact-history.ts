// Release 0.1 stored jobs' names, statuses and failures with their secrets. The first later tracker removes those.

import { setImmediate as nextTurn } from "node:timers/promises";
import { sql } from "kysely";
import { errorMessage, type Failure } from "../../model/errors.ts";
import { Redactor } from "../../model/secrets/redactor.ts";
import { redactText } from "../../model/secrets/detection.ts";
import type { Parts } from "../parts.ts";
import type { DbWrite, JobRow } from "./tables.ts";
import { idempotencyKeyOf, toSubmissionColumn } from "./job-queries.ts";

const ROWS_PER_PAGE = 500;

type Needs = Pick<Parts, "store" | "views" | "log">;

/** A job whose name holds a secret, by the job's id. */
type RedactedNames = Map<string, { serial: number; from: string; to: string }>;

/** Redaction must end before any job is recovered or shown. If it is interrupted, the next start does it again. */
export async function redactHistory(parts: Needs, database: "sqlite" | "postgres"): Promise<void> {
  const { store, log } = parts;
  if (store.cluster.is_redacted) return;
  log.info("removing secrets from the history that an earlier release stored");
  const renames = await redactJobs(parts);
  await redactAudit(parts, renames);
  // The names go last, since they are what finds the secrets in the audit log.
  await writeOrYield(
    parts,
    [...renames.values()].map(
      ({ serial, to }) =>
        (db) =>
          db.updateTable("jobs").set({ name: to }).where("serial", "=", serial).execute(),
    ),
  );

  try {
    // SQLite keeps the old versions of rows in its free space. PostgreSQL vacuums by itself.
    if (database === "sqlite") {
      await sql`vacuum`.execute(store.db);
      await sql`pragma wal_checkpoint(truncate)`.execute(store.db);
    }
  } catch (error) {
    log.warn(
      { reason: errorMessage(error) },
      "the database could not be vacuumed, which the next start tries again",
    );
    return;
  }
  await writeOrYield(parts, [(db) => db.updateTable("cluster").set({ is_redacted: 1 }).execute()]);
}

async function redactJobs(parts: Needs): Promise<RedactedNames> {
  const { store, views } = parts;
  const renames: RedactedNames = new Map();
  for (let after = 0; ;) {
    const rows = await store.db
      .selectFrom("jobs")
      .selectAll()
      .where("serial", ">", after)
      .orderBy("serial")
      .limit(ROWS_PER_PAGE)
      .execute();
    if (rows.length === 0) return renames;
    after = rows.at(-1)!.serial;
    const writes: DbWrite[] = [];
    for (const row of rows) {
      // Without its spec, a job's secrets are still found by their names and forms.
      const redactor = new Redactor(await views.readSpec(row).catch(() => ({})));
      const name = redactor.redactText(row.name, "command");
      if (name !== row.name) renames.set(views.idOf(row), { serial: row.serial, from: row.name, to: name });
      writes.push(...redactProgress(row, redactor));
      for await (const page of redactFailures(parts, row, redactor)) {
        writes.push(...page);
        if (writes.length >= ROWS_PER_PAGE) await writeOrYield(parts, writes.splice(0));
      }
    }
    await writeOrYield(parts, writes);
  }
}

function redactProgress(row: JobRow, redactor: Redactor): DbWrite[] {
  const redact = (json: string) => JSON.stringify(redactor.redactStoredJob(JSON.parse(json) as object));
  const status = redact(row.status);
  const findings = redact(row.findings);
  const key = idempotencyKeyOf(row);
  const submission = key === null ? row.submission : toSubmissionColumn(key);
  if (status === row.status && findings === row.findings && submission === row.submission) return [];
  return [
    (db) => db.updateTable("jobs").set({ status, findings, submission }).where("serial", "=", row.serial).execute(),
  ];
}

async function* redactFailures(
  { store }: Needs,
  { serial }: JobRow,
  redactor: Redactor,
): AsyncGenerator<DbWrite[]> {
  for (let after = -1; ;) {
    const rows = await store.db
      .selectFrom("attempts")
      .select(["number", "kind", "task", "failure"])
      .where("job", "=", serial)
      .where("number", ">", after)
      .where("failure", "is not", null)
      .orderBy("number")
      .limit(ROWS_PER_PAGE)
      .execute();
    yield rows.flatMap(({ number, kind, task, failure: stored }): DbWrite[] => {
      const own = kind === "map" ? redactor.forTask(task) : redactor;
      const failure = JSON.stringify(own.redactStoredFailure(JSON.parse(stored!) as Failure));
      if (failure === stored) return [];
      return [
        (db) =>
          db
            .updateTable("attempts")
            .set({ failure })
            .where("job", "=", serial)
            .where("number", "=", number)
            .execute(),
      ];
    });
    if (rows.length < ROWS_PER_PAGE) return;
    after = rows.at(-1)!.number;
  }
}

async function redactAudit(parts: Needs, renames: RedactedNames): Promise<void> {
  for (let after = 0; ;) {
    const rows = await parts.store.db
      .selectFrom("audit")
      .select(["id", "target", "detail"])
      .where("id", ">", after)
      .orderBy("id")
      .limit(ROWS_PER_PAGE)
      .execute();
    if (rows.length === 0) return;
    after = rows.at(-1)!.id;
    const writes = rows.flatMap(({ id, target, detail: stored }): DbWrite[] => {
      const rename = renames.get(target);
      const renamed = rename
        ? stored.replace(JSON.stringify(rename.from), () => JSON.stringify(rename.to))
        : stored;
      const detail = redactText(renamed, "output");
      if (detail === stored) return [];
      return [(db) => db.updateTable("audit").set({ detail }).where("id", "=", id).execute()];
    });
    await writeOrYield(parts, writes);
  }
}

/** Yields to other work even if there is nothing to write, so that a leader's lease is renewed meanwhile. */
const writeOrYield = ({ store }: Needs, writes: DbWrite[]) =>
  writes.length > 0 ? store.tryWrite({ writes }) : nextTurn();
