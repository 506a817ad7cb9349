// The options that `howdah up` and the `howdah tracker` commands share.

import { resolveLocation } from "../../client/locations.ts";
import { validateTrackerUrl } from "../../client/login.ts";
import { badOptionError } from "../../model/errors.ts";
import { DEFAULT_FS_ROOT, storeRootOf } from "../../model/files/locations.ts";
import { parseHostPort } from "../../net/addresses.ts";
import type { TrackerOptions } from "../../server/context.ts";
import { createLog } from "../../system/log.ts";
import type { OptionSpec, OptionTable, Values } from "../parser/options.ts";
import { folder } from "./value-parsers.ts";

export const TRACKER_DIR_OPTION = {
  value: "DIR",
  description: "Keeps the tracker's state in this folder, on a local disk.",
  details: "A network file system is refused on Linux, and so is a second tracker on the same folder.",
  parse: folder,
} as const satisfies OptionSpec;

export const DATABASE_OPTIONS = {
  db: {
    value: "URL",
    description: "Keeps the state in this PostgreSQL database, which several trackers can share.",
    variable: "HOWDAH_DB",
    default: "SQLite",
    details:
      "Keep the password off the command line: put it in `HOWDAH_DB` or `PGPASSWORD`. `?sslmode=verify-full` turns TLS on. See [High availability](../guides/high-availability.md).",
  },
  keys: {
    value: "DIR",
    description: "Finds the secret key and the certificate authority in this folder.",
    default: "`keys` in the tracker's folder",
    details: "The keys are never in the database. A tracker whose keys do not match its database is refused.",
    parse: folder,
  },
  staging: {
    value: "LOCATION",
    description: "Keeps the files that clients upload for their jobs in this folder, which may be on S3 or HDFS.",
    default: "the tracker's folder, or its PostgreSQL database",
    parse: parseStagingLocation,
  },
  moved: {
    description:
      "Declares that the tracker's folder or database is an up-to-date copy, and not an old backup. Unfinished jobs then continue instead of failing.",
    details: "See [Back up and restore](../guides/backup-and-restore.md).",
  },
  peer: {
    value: "URL",
    description: "Names another tracker on the same database, or several in a comma list.",
    details: "The env files and the workers of pools get all of the addresses.",
    repeatable: true,
    parse: (_option, list) => list.split(",").map((url) => validateTrackerUrl(url.trim())),
  },
} as const satisfies OptionTable;

export const TRACKER_OPTIONS = {
  listen: {
    value: "HOST:PORT",
    description: "Listens at this address. Port 0 picks a free port.",
    default: "`127.0.0.1:8470`",
    details: "After a restart, port 0 picks the same port again if it is free.",
    parse: (option, text) => parseHostPort(text, option),
  },
  advertise: {
    value: "HOST[:PORT]",
    description: "Puts this address in `admin.env`, in `worker.env` and in the links to jobs.",
    default: "the address of `--listen`",
    details: "A tracker that listens on `0.0.0.0` advertises the machine's first address by default.",
    parse: (option, text) => parseHostPort(text, option),
  },
  config: {
    value: "FILE",
    description: "Reads the settings from this file.",
    default: "`config.yaml` in the tracker's folder",
    details: "The tracker writes the default file if it is missing. See [Settings](settings.md).",
  },
  tls: {
    description: "Uses TLS on loopback too. On any other address it is on by default.",
    conflicts: ["insecure"],
  },
  insecure: { description: "Uses no TLS, even beyond loopback." },
  caCert: {
    value: "FILE",
    description: "Signs certificates with your own certificate authority, whose certificate this is.",
  },
  caKey: { value: "FILE", description: "Gives the private key of that certificate authority." },
  ...DATABASE_OPTIONS,
} as const satisfies OptionTable;

function parseStagingLocation(option: string, text: string): string {
  const location = resolveLocation(text, process.cwd());
  if (storeRootOf(location) !== DEFAULT_FS_ROOT) return location;
  throw badOptionError(`${option} is ${location}, which names no NameNode.`, "Write hdfs://HOST/PATH.");
}

export function checkDatabaseUrl(url: string | undefined): void {
  if (url === undefined || /^postgres(ql)?:\/\//.test(url)) return;
  throw badOptionError(
    "--db does not start with postgres://.",
    "Write it as in postgres://howdah@db.example.org/howdah. Without --db, the tracker uses SQLite.",
  );
}

export function toTrackerOptions(
  values: Values<typeof TRACKER_OPTIONS> & { dir: string },
  logLevel: string,
): TrackerOptions {
  const { db, peer, caCert, caKey } = values;
  if ((caCert === undefined) !== (caKey === undefined))
    throw badOptionError("--ca-cert and --ca-key go together.", "Give both, or neither.");
  if (peer && db === undefined)
    throw badOptionError("--peer needs --db.", "Trackers can share only a PostgreSQL database.");
  checkDatabaseUrl(db);
  return {
    directory: values.dir,
    database: db,
    keys: values.keys,
    staging: values.staging,
    peers: peer?.flat(),
    moved: values.moved,
    listen: values.listen ?? { host: "127.0.0.1", port: null },
    advertise: values.advertise ?? null,
    tls: values.tls ?? (values.insecure ? false : null),
    settingsFile: values.config ?? null,
    authority: caCert === undefined || caKey === undefined ? null : { certificate: caCert, key: caKey },
    log: createLog("tracker", logLevel),
  };
}
