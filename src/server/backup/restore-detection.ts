// How a starting tracker tells a restore from a restart. A position is a term and its number of commits. A database was
// restored if this machine has recorded a later position than it has. Workers may also prove a restore, when they join.

import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { DatabasePosition } from "../../model/database-position.ts";
import { DatabasePositionFile } from "../../system/database-position-file.ts";
import { xdgFolder } from "../../system/user.ts";
import type { Db } from "../db/tables.ts";
import { readPostgresOrigin, type RestoreDetector } from "../db/terms.ts";
import { backupMarkerPath, type TrackerFolder } from "../tracker-folder.ts";

/** The number of terms that are remembered. A copy from an older term is detected by its origin, or by the workers. */
const MAX_POSITION_FILES = 200;

export class LocalRestoreDetector implements RestoreDetector {
  readonly #folder: TrackerFolder;
  readonly #isShared: boolean;
  readonly #wasMoved: boolean;
  /** A folder with one file for each term. The folder is outside the tracker's own, so a restore does not change it. */
  readonly #positionsFolder = join(xdgFolder("state"), "positions");
  #currentPositionFile: DatabasePositionFile | undefined;

  constructor(folder: TrackerFolder, { database, moved }: { database?: string; moved?: boolean }) {
    this.#folder = folder;
    this.#isShared = database !== undefined;
    this.#wasMoved = moved ?? false;
  }

  async origin(db: Db): Promise<string> {
    if (this.#isShared) return readPostgresOrigin(db);
    // Copying a file gives it a new birth time and inode.
    const path = join(this.#folder.state, "origin");
    if (!existsSync(path)) writeFileSync(path, "", { flush: true });
    const { birthtimeNs, ino } = statSync(path, { bigint: true });
    return birthtimeNs > 0n ? `born ${birthtimeNs}` : `inode ${ino}`;
  }

  reasonForRestore(last: DatabasePosition, isCopy: boolean): string | null {
    if (existsSync(backupMarkerPath(this.#folder.state))) return "its folder was made by `howdah tracker backup`";
    const seen = this.#positionFileOf(last).read();
    if (seen && seen.commits > last.commits) return "this machine has seen a later state of its database";
    // A shared database may have gone on under a tracker on another machine.
    const isKnownToBeLatest = this.#wasMoved || (seen !== null && !this.#isShared);
    return isCopy && !isKnownToBeLatest ? "its database is a copy, and it was not started with --moved" : null;
  }

  onTermStarted(last: DatabasePosition, first: DatabasePosition): void {
    rmSync(backupMarkerPath(this.#folder.state), { force: true });
    if (last.term !== first.term) {
      // Any other copy that ends with the last term is now out of date.
      const file = this.#positionFileOf(last);
      file.write({ ...last, commits: Math.max(last.commits + 1, file.read()?.commits ?? 0) });
      file.close();
    }
    this.#removeOldFiles();
    this.#currentPositionFile = this.#positionFileOf(first);
    this.#currentPositionFile.write(first);
  }

  onCommitted(position: DatabasePosition): void {
    this.#currentPositionFile?.write(position);
  }

  close(): void {
    this.#currentPositionFile?.close();
    this.#currentPositionFile = undefined;
  }

  #positionFileOf({ cluster, term }: DatabasePosition): DatabasePositionFile {
    return new DatabasePositionFile(join(this.#positionsFolder, `${term}-${cluster}`));
  }

  #removeOldFiles(): void {
    try {
      for (const name of readdirSync(this.#positionsFolder).toSorted().slice(0, -MAX_POSITION_FILES))
        rmSync(join(this.#positionsFolder, name), { force: true });
    } catch {
      // The folder may not exist, since the tracker's account may have no home.
    }
  }
}
