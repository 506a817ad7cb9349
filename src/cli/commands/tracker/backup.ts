import { checkDatabaseUrl, DATABASE_OPTIONS } from "../../options/tracker-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { formatPlural } from "../../../util/text.ts";

export const backup = defineCommand({
  summary: "Copies a tracker's state and keys into a new folder.",
  description: "The tracker may be running.",
  details: "See [Back up and restore](../guides/backup-and-restore.md).",
  operands: {
    target: {
      value: "TARGET",
      description: "The new folder, from which a tracker can be started.",
      required: true,
    },
  },
  options: {
    dir: { value: "DIR", description: "Copies the tracker that has this folder.", required: true },
    db: {
      value: "URL",
      description: "Reads the state from this PostgreSQL database.",
      variable: "HOWDAH_DB",
      default: "SQLite",
    },
    keys: DATABASE_OPTIONS.keys,
  },

  async run({ target, dir, db, keys }, { terminal }) {
    checkDatabaseUrl(db);
    const { createBackup } = await import("../../../server/backup/backup.ts");
    const jobCount = await createBackup({ directory: dir, database: db, keys, target });
    terminal.print(
      `Backed up ${formatPlural(jobCount, "job")} to ${target}. It holds the cluster's keys, so keep it private.\n`,
    );
  },
});
