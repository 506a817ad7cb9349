// The options of a tracker whose state is in PostgreSQL, and the commands that copy a tracker's state.

import { Option, type Command } from "commander";
import { absolutePath } from "../../client/locations.ts";
import { checkedAddress } from "../../client/login.ts";
import { badOption } from "../../model/errors.ts";
import { DEFAULT_ROOT, rootOf } from "../../model/locations.ts";
import { plural } from "../../util/text.ts";
import type { TrackerOptions } from "../../server/service.ts";
import type { Terminal } from "../terminal.ts";
import { matching } from "../values.ts";

export interface DatabaseFlags {
  db?: string;
  keys?: string;
  staging?: string;
  peer?: string[];
  moved?: boolean;
}

const keysOption = () =>
  new Option("--keys <folder>", "its secret key and certificate authority (default: keys in its folder)").argParser(
    (path) => matching("--keys", path, /./, "a folder"),
  );

const stagingOption = () =>
  new Option(
    "--staging <location>",
    "a folder, or a place on S3 or HDFS, for jobs' files (default: with its state)",
  ).argParser((text) => {
    const location = absolutePath(text, process.cwd());
    if (rootOf(location) !== DEFAULT_ROOT) return location;
    throw badOption(`--staging is ${location}, which names no NameNode.`, "Write hdfs://HOST/PATH.");
  });

export function withDatabaseOptions(command: Command): Command {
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
        ...list.split(",").map((url) => checkedAddress(url.trim())),
      ],
    );
}

export function databaseOptionsIn({
  db,
  keys,
  staging,
  peer,
  moved,
}: DatabaseFlags): Pick<TrackerOptions, "database" | "keys" | "staging" | "peers" | "moved"> {
  if (peer && db === undefined)
    throw badOption("--peer needs --db.", "Trackers can share only a PostgreSQL database.");
  if (db !== undefined && !/^postgres(ql)?:\/\//.test(db))
    throw badOption(
      "--db does not start with postgres://.",
      "Write it as in postgres://howdah@db.example.org/howdah. Without --db, the tracker uses SQLite.",
    );
  return { database: db, keys, staging, peers: peer, moved };
}

export function addCopyCommand(tracker: Command, terminal: Terminal): void {
  tracker
    .command("copy")
    .description("Copy a stopped tracker's state from SQLite into an empty PostgreSQL database")
    .requiredOption("--dir <folder>", "the tracker's folder")
    .addOption(new Option("--db <url>", "the database").env("HOWDAH_DB").makeOptionMandatory())
    .addOption(keysOption())
    .addOption(stagingOption())
    .action(async (flags: DatabaseFlags & { dir: string }) => {
      const { database, keys, staging } = databaseOptionsIn(flags);
      const { copyToPostgres } = await import("../../server/backup/copy-to-postgres.ts");
      const jobs = await copyToPostgres({ directory: flags.dir, database: database!, keys, staging });
      terminal.print(
        `Copied ${plural(jobs, "job")}. From now on start the tracker with --db: its SQLite database stays, and falls behind.\n`,
      );
    });
}

export function addBackupCommand(tracker: Command, terminal: Terminal): void {
  tracker
    .command("backup")
    .description("Copy a tracker's state and keys into a new folder. The tracker may be running")
    .argument("<target>", "the new folder, from which a tracker can be started")
    .requiredOption("--dir <folder>", "the tracker's folder")
    .addOption(new Option("--db <url>", "its database, if that is PostgreSQL").env("HOWDAH_DB"))
    .addOption(keysOption())
    .action(async (target: string, flags: DatabaseFlags & { dir: string }) => {
      const { database, keys } = databaseOptionsIn(flags);
      const { backUp } = await import("../../server/backup/backup.ts");
      const jobs = await backUp({ directory: flags.dir, database, keys, target });
      terminal.print(
        `Backed up ${plural(jobs, "job")} to ${target}. It holds the cluster's keys, so keep it private.\n`,
      );
    });
}
