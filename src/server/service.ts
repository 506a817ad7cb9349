import { resolve } from "node:path";
import { HowdahError, errorMessage, howdahError } from "../model/errors.ts";
import type { Log } from "../system/log.ts";
import { CertificateAuthority, type CertificateAuthorityFiles } from "./auth/certificate-authority.ts";
import { Vault } from "../system/vault.ts";
import { SettingsFile } from "./config/settings-file.ts";
import type { PoolOptions } from "./config/pools.ts";
import { reloadSettingsInBackground } from "./config/reload.ts";
import { LocalBlobStore } from "./staging/local-blob-store.ts";
import { openSharedBlobStore } from "./staging/shared-blob-store.ts";
import { openSqlite } from "./db/sqlite.ts";
import { TrackerDatabase } from "./db/tracker-database.ts";
import type { TrackerEndpoint, EndpointOptions } from "./endpoint.ts";
import { writeBootstrapTokens, type BootstrapTokens } from "./auth/bootstrap-tokens.ts";
import { openTrackerFolder, ensureDefaultSettingsFile } from "./tracker-folder.ts";
import { LocalRestoreDetector } from "./backup/restore-detection.ts";
import { serveAsLeader, type TrackerContext, type LeaderTerm } from "./leader-term.ts";

export interface TrackerOptions extends EndpointOptions {
  directory: string;
  /** Null for the one in its folder. */
  settingsFile: string | null;
  /** Null for its own. */
  authority: CertificateAuthorityFiles | null;
  /** PostgreSQL's address. Without one, the state is in SQLite, in its folder. */
  database?: string;
  /** The folder of its keys, and the location of staged files, where they are not its own. */
  keys?: string;
  staging?: string;
  /** The database is a copy, and the original has not been used since it was made. */
  moved?: boolean;
  /** One more than the settings have. */
  pool?: PoolOptions | null;
  /** Ends a tracker that has not yet led. After that, it is for `whileReady` to end it. */
  stop?: AbortSignal;
  /** Called each time that it starts to lead. The signal fires when it no longer does. */
  whileLeading?: (ended: AbortSignal) => Promise<void>;
  log: Log;
}

/** As it is now, or was when it last led. */
export interface ReadyTracker {
  readonly url: string;
  /** With its peers', as a comma list. */
  readonly urls: string;
  readonly root: string;
  readonly tokens: BootstrapTokens;
  /** Writes admin.env and worker.env, now and whenever it leads again. */
  writeEnvFiles(): void;
  reload(): void;
  /** Before the named workers and the pools' are ended on purpose. */
  prepareToStop(workers: string[]): Promise<void>;
  /** Ends their workers, which would otherwise wait for the next tracker. */
  stopPools(): Promise<void>;
}

/** Calls `whileReady` when requests are first answered, and serves until that settles. */
export async function serveAsTracker(
  options: TrackerOptions,
  whileReady: (tracker: ReadyTracker, shutdown: AbortSignal) => Promise<void>,
): Promise<void> {
  const { log, database, stop } = options;
  const folder = openTrackerFolder(options.directory, { keys: options.keys, isShared: database !== undefined });
  const shutdown = new AbortController();
  let [term, served, hasWrittenEnvFiles] = [
    undefined as LeaderTerm | undefined,
    undefined as Promise<void> | undefined,
    false,
  ];
  const tracker: ReadyTracker = {
    root: folder.root,
    get url() {
      return term!.parts.endpoint.url;
    },
    get urls() {
      return term!.parts.endpoint.urls;
    },
    get tokens() {
      return term!.tokens;
    },
    writeEnvFiles() {
      hasWrittenEnvFiles = true;
      writeBootstrapTokens(folder.root, tracker.urls, tracker.tokens);
    },
    async prepareToStop(names) {
      if (term!.ended.aborted) return;
      const { workers, pools, store } = term!.parts;
      workers.prepareToStop([...names, ...pools.controllers.flatMap((keeper) => keeper.workerNames)]);
      await store.flushIgnoringErrors();
    },
    async stopPools() {
      if (!term!.ended.aborted) await term!.parts.pools.stopAllWorkers();
    },
    reload() {
      if (!term!.ended.aborted) reloadSettingsInBackground(term!.parts);
    },
  };
  const onReady = (latest: LeaderTerm) => {
    term = latest;
    if (hasWrittenEnvFiles) tracker.writeEnvFiles();
    served ??= whileReady(tracker, shutdown.signal);
    served.finally(() => shutdown.abort()).catch(() => {});
  };
  stop?.addEventListener("abort", () => term ?? shutdown.abort());
  try {
    const settings = new SettingsFile(
      options.settingsFile === null ? ensureDefaultSettingsFile(folder) : resolve(options.settingsFile),
      options.pool,
    );
    const authority = await CertificateAuthority.load(folder.keys, options.authority);
    const context = { options, log, folder, settings, authority, vault: new Vault(folder.secret) };
    if (database === undefined) await serveWithoutFailover(context, onReady, shutdown.signal);
    else
      await (
        await import("./failover/leader-election.ts")
      ).serveWithLeaderElection(context, database, onReady, shutdown.signal);
    await served;
  } finally {
    shutdown.abort();
    folder.unlock();
  }
}

async function serveWithoutFailover(
  context: TrackerContext,
  onReady: (term: LeaderTerm) => void,
  shutdown: AbortSignal,
): Promise<void> {
  const [{ folder, options }, store] = [context, await openLocalDatabase(context)];
  const listen = async (endpoint: TrackerEndpoint) => {
    const port = await endpoint.listen(store.cluster.last_port);
    if (port === store.cluster.last_port) return;
    store.cluster.last_port = port;
    store.enqueueWrite((db) => db.updateTable("cluster").set({ last_port: port }).execute());
    await store.flushIgnoringErrors();
  };
  try {
    const blobStore =
      options.staging === undefined
        ? new LocalBlobStore(folder.staged)
        : openSharedBlobStore(options.staging, folder, store.db);
    await serveAsLeader(context, { store, blobStore, listen }, onReady, shutdown);
  } finally {
    await store.close();
  }
}

async function openLocalDatabase({ folder, options, log }: TrackerContext): Promise<TrackerDatabase> {
  const { database } = folder;
  try {
    return await TrackerDatabase.open(
      openSqlite(database),
      log,
      undefined,
      new LocalRestoreDetector(folder, options),
    );
  } catch (error) {
    if (error instanceof HowdahError) throw error;
    throw howdahError(
      "FOLDER_UNUSABLE",
      `The tracker's database ${database} cannot be opened: ${errorMessage(error)}`,
      "If the disk is full, free some space. If the file is damaged, restore the folder from a backup.",
    );
  }
}
