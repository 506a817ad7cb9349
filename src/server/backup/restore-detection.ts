// How a tracker that starts tells a restore from a restart. Its workers may prove a restore later, as they join.

import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import type { Position } from "../../model/position.ts";
import { PositionFile } from "../../system/position-file.ts";
import { userFolder } from "../../system/user.ts";
import type { Db } from "../db/tables.ts";
import type { RestoreEvidence } from "../db/terms.ts";
import { backupMarkIn, type TrackerFolder } from "../folder.ts";

/** A copy of an older term's database is known for one by its origin, or by the workers. */
const MAX_POSITION_FILES = 200;

export class MachineEvidence implements RestoreEvidence {
  readonly #folder: TrackerFolder;
  readonly #isShared: boolean;
  readonly #wasMoved: boolean;
  /** Outside the tracker's folder, so that a restore leaves it as it is. It has a file for each term. */
  readonly #positions = join(userFolder("state"), "positions");
  #current: PositionFile | undefined;

  constructor(folder: TrackerFolder, { database, moved }: { database?: string; moved?: boolean }) {
    this.#folder = folder;
    this.#isShared = database !== undefined;
    this.#wasMoved = moved ?? false;
  }

  async origin(db: Db): Promise<string> {
    if (this.#isShared) {
      // Replication and pg_upgrade keep a table's number, and pg_restore gives it a new one.
      const { rows } = await sql<{ oid: string }>`select 'cluster'::regclass::oid::text as oid`.execute(db);
      return `table ${rows[0]!.oid}`;
    }
    const path = join(this.#folder.state, "origin");
    if (!existsSync(path)) writeFileSync(path, "", { flush: true });
    const { birthtimeNs, ino } = statSync(path, { bigint: true });
    return birthtimeNs > 0n ? `born ${birthtimeNs}` : `inode ${ino}`;
  }

  reasonForRestore(last: Position, isCopy: boolean): string | null {
    if (existsSync(backupMarkIn(this.#folder.state))) return "its folder was made by `howdah tracker backup`";
    const seen = this.#fileOf(last).read();
    if (seen && seen.commits > last.commits) return "this machine has seen a later state of its database";
    // A shared database may have gone on under a tracker on another machine.
    const isKnownToBeLatest = this.#wasMoved || (seen !== null && !this.#isShared);
    return isCopy && !isKnownToBeLatest ? "its database is a copy, and it was not started with --moved" : null;
  }

  termBegan(last: Position, first: Position): void {
    rmSync(backupMarkIn(this.#folder.state), { force: true });
    if (last.term !== first.term) {
      // Any other copy that ends with the last term is now out of date.
      const file = this.#fileOf(last);
      file.write({ ...last, commits: Math.max(last.commits + 1, file.read()?.commits ?? 0) });
      file.close();
    }
    this.#removeOldFiles();
    this.#current = this.#fileOf(first);
    this.#current.write(first);
  }

  committed(position: Position): void {
    this.#current?.write(position);
  }

  close(): void {
    this.#current?.close();
    this.#current = undefined;
  }

  #fileOf({ cluster, term }: Position): PositionFile {
    return new PositionFile(join(this.#positions, `${term}-${cluster}`));
  }

  #removeOldFiles(): void {
    try {
      for (const name of readdirSync(this.#positions).toSorted().slice(0, -MAX_POSITION_FILES))
        rmSync(join(this.#positions, name), { force: true });
    } catch {
      // The tracker's account may have no home.
    }
  }
}
