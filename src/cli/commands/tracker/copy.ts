import { checkDatabaseUrl, DATABASE_OPTIONS } from "../../options/tracker-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { formatPlural } from "../../../util/text.ts";

export const copy = defineCommand({
  summary: "Copies a stopped tracker's state from SQLite into an empty PostgreSQL database.",
  details: "See [High availability](../guides/high-availability.md).",
  options: {
    dir: { value: "DIR", description: "Copies the tracker that has this folder.", required: true },
    db: { value: "URL", description: "Writes the state to this database.", variable: "HOWDAH_DB", required: true },
    keys: DATABASE_OPTIONS.keys,
    staging: DATABASE_OPTIONS.staging,
  },

  async run({ dir, db, keys, staging }, { terminal }) {
    checkDatabaseUrl(db);
    const { copyToPostgres } = await import("../../../server/backup/copy-to-postgres.ts");
    const jobCount = await copyToPostgres({ directory: dir, database: db, keys, staging });
    terminal.print(
      `Copied ${formatPlural(jobCount, "job")}. From now on start the tracker with --db: its SQLite database stays, and falls behind.\n`,
    );
  },
});
