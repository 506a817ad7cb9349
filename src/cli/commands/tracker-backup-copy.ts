// The options of a tracker whose state is in PostgreSQL, and the commands that copy a tracker's state.

import { Option, type Command } from "commander";
import { resolveLocation } from "../../client/locations.ts";
import { validateTrackerUrl } from "../../client/login.ts";
import { badOptionError } from "../../model/errors.ts";
import { DEFAULT_FS_ROOT, storeRootOf } from "../../model/files/locations.ts";
import { formatPlural } from "../../util/text.ts";
import type { TrackerOptions } from "../../server/service.ts";
import type { Terminal } from "../output/terminal.ts";
import { checkOptionPattern } from "../options/value-parsers.ts";

export interface DatabaseFlags {
  db?: string;
  keys?: string;
  staging?: string;
  peer?: string[];
  moved?: boolean;
}

const keysOption = () =>
  new Option("--keys <folder>", "its secret key and certificate authority (default: keys in its folder)").argParser(
    (path) => checkOptionPattern("--keys", path, /./, "a folder"),
  );

const stagingOption = () =>
  new Option(
    "--staging <location>",
    "a folder, or a place on S3 or HDFS, for jobs' files (default: with its state)",
  ).argParser((text) => {
    const location = resolveLocation(text, process.cwd());
    if (storeRootOf(location) !== DEFAULT_FS_ROOT) return location;
    throw badOptionError(`--staging is ${location}, which names no NameNode.`, "Write hdfs://HOST/PATH.");
  });

export function addDatabaseOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--db <url>", "keep the state in PostgreSQL, where trackers can share it").env("HOWDAH_DB"),
    )
    .addOption(keysOption())
    .addOption(stagingOption())
    .option("--moved", "its state was copied here, and has not been used since: go on with its unfinished jobs")
    .option(
      "--peer <url>",
      "another tracker on that database; repeat it, or give a comma list",
      (list, earlier?: string[]) => [
        ...(earlier ?? []),
        ...list.split(",").map((url) => validateTrackerUrl(url.trim())),
      ],
    );
}

export function toDatabaseOptions({
  db,
  keys,
  staging,
  peer,
  moved,
}: DatabaseFlags): Pick<TrackerOptions, "database" | "keys" | "staging" | "peers" | "moved"> {
  if (peer && db === undefined)
    throw badOptionError("--peer needs --db.", "Trackers can share only a PostgreSQL database.");
  if (db !== undefined && !/^postgres(ql)?:\/\//.test(db))
    throw badOptionError(
      "--db does not start with postgres://.",
      "Write it as in postgres://howdah@db.example.org/howdah. Without --db, the tracker uses SQLite.",
    );
  return { database: db, keys, staging, peers: peer, moved };
}

export function addTrackerCopyCommand(tracker: Command, terminal: Terminal): void {
  tracker
    .command("copy")
    .description("Copy a stopped tracker's state from SQLite into an empty PostgreSQL database")
    .requiredOption("--dir <folder>", "the tracker's folder")
    .addOption(new Option("--db <url>", "the database").env("HOWDAH_DB").makeOptionMandatory())
    .addOption(keysOption())
    .addOption(stagingOption())
    .action(async (flags: DatabaseFlags & { dir: string }) => {
      const { database, keys, staging } = toDatabaseOptions(flags);
      const { copyToPostgres } = await import("../../server/backup/copy-to-postgres.ts");
      const jobs = await copyToPostgres({ directory: flags.dir, database: database!, keys, staging });
      terminal.print(
        `Copied ${formatPlural(jobs, "job")}. From now on start the tracker with --db: its SQLite database stays, and falls behind.\n`,
      );
    });
}

export function addTrackerBackupCommand(tracker: Command, terminal: Terminal): void {
  tracker
    .command("backup")
    .description("Copy a tracker's state and keys into a new folder. The tracker may be running")
    .argument("<target>", "the new folder, from which a tracker can be started")
    .requiredOption("--dir <folder>", "the tracker's folder")
    .addOption(new Option("--db <url>", "its database, if that is PostgreSQL").env("HOWDAH_DB"))
    .addOption(keysOption())
    .action(async (target: string, flags: DatabaseFlags & { dir: string }) => {
      const { database, keys } = toDatabaseOptions(flags);
      const { createBackup: backUp } = await import("../../server/backup/backup.ts");
      const jobs = await backUp({ directory: flags.dir, database, keys, target });
      terminal.print(
        `Backed up ${formatPlural(jobs, "job")} to ${target}. It holds the cluster's keys, so keep it private.\n`,
      );
    });
}
