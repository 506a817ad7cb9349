import type { Log } from "../system/log.ts";
import type { Vault } from "../system/vault.ts";
import type { CertificateAuthorityFiles, CertificateAuthority } from "./auth/certificate-authority.ts";
import type { PoolOptions } from "./config/pools.ts";
import type { SettingsFile } from "./config/settings-file.ts";
import type { EndpointOptions } from "./endpoint.ts";
import type { TrackerFolder } from "./tracker-folder.ts";

/** The options of `howdah tracker` and `howdah up`. */
export interface TrackerOptions extends EndpointOptions {
  directory: string;
  /** The path of the settings file, or null for the `config.yaml` in the tracker's folder. */
  settingsFile: string | null;
  /** The files of a certificate authority, or null for one that the tracker makes itself. */
  authority: CertificateAuthorityFiles | null;
  /** PostgreSQL's address. Without one, the state is in SQLite, in the tracker's folder. */
  database?: string;
  /** The folder of the tracker's keys, if they are not in its own folder. */
  keys?: string;
  /** The location of staged files, if they are not in the tracker's folder or in PostgreSQL. */
  staging?: string;
  /** The database is a copy, and the original has not been used since the copy was made. */
  moved?: boolean;
  /** A pool from the command line, in addition to the pools of the settings file. */
  pool?: PoolOptions | null;
  /** Stops a tracker that has never led. Once it has led, the tracker stops when `whileReady` settles. */
  stop?: AbortSignal;
  /** Called each time that the tracker starts to lead. The signal fires when that term ends. */
  whileLeading?: (ended: AbortSignal) => Promise<void>;
  log: Log;
}

/** What a tracker's process has for its whole life, whether it leads or stands by. */
export interface TrackerContext {
  options: TrackerOptions;
  folder: TrackerFolder;
  log: Log;
  settings: SettingsFile;
  authority: CertificateAuthority;
  vault: Vault;
}
