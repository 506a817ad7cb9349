// The options of a tracker whose state is in PostgreSQL, and the command that moves it there.

import { Option, type Command } from "commander";
import { absolutePath } from "../../client/locations.ts";
import { checkedAddress } from "../../client/login.ts";
import { badOption } from "../../model/errors.ts";
import { DEFAULT_ROOT, rootOf } from "../../model/locations.ts";
import { plural } from "../../model/wording.ts";
import type { TrackerOptions } from "../../tracker/service/service.ts";
import type { Terminal } from "../terminal.ts";
import { matching } from "../values.ts";

export interface DatabaseFlags {
  db?: string;
  keys?: string;
  staging?: string;
  peer?: string[];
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
}: DatabaseFlags): Pick<TrackerOptions, "database" | "keys" | "staging" | "peers"> {
  if (peer && db === undefined)
    throw badOption("--peer needs --db.", "Trackers can share only a PostgreSQL database.");
  if (db !== undefined && !/^postgres(ql)?:\/\//.test(db))
    throw badOption(
      "--db does not start with postgres://.",
      "Write it as in postgres://howdah@db.example.org/howdah. Without --db, the tracker uses SQLite.",
    );
  return { database: db, keys, staging, peers: peer };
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
      const { copyToPostgres } = await import("../../tracker/service/copy.ts");
      const jobs = await copyToPostgres({ directory: flags.dir, database: database!, keys, staging });
      terminal.print(
        `Copied ${plural(jobs, "job")}. From now on start the tracker with --db: its SQLite database stays, and falls behind.\n`,
      );
    });
}
