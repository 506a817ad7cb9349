import { resolve } from "node:path";
import { HowdahError, errorMessage, howdahError } from "../model/errors.ts";
import { Vault } from "../system/vault.ts";
import { assertDefined } from "../util/assert.ts";
import { writeBootstrapTokens, type BootstrapTokens } from "./auth/bootstrap-tokens.ts";
import { CertificateAuthority } from "./auth/certificate-authority.ts";
import { LocalRestoreDetector } from "./backup/restore-detection.ts";
import { SettingsFile, ensureDefaultSettingsFile } from "./config/settings-file.ts";
import type { TrackerOptions, TrackerContext } from "./context.ts";
import { saveLastPort } from "./db/cluster-queries.ts";
import { openSqlite } from "./db/sqlite.ts";
import { TrackerDatabase } from "./db/tracker-database.ts";
import type { TrackerEndpoint } from "./endpoint.ts";
import { serveAsLeader, type LeaderTerm } from "./leader-term.ts";
import { LocalBlobStore } from "./staging/local-blob-store.ts";
import { openSharedBlobStore } from "./staging/shared-blob-store.ts";
import { openTrackerFolder } from "./tracker-folder.ts";

/** A tracker that has started to lead. While it stands by, the values are those of its last term. */
export interface ReadyTracker {
  readonly url: string;
  /** The addresses of this tracker and its peers, as a comma list. */
  readonly urls: string;
  readonly root: string;
  readonly tokens: BootstrapTokens;
  /** Writes admin.env and worker.env, now and whenever the tracker leads again. */
  writeEnvFiles(): void;
  /** Reads the settings file again. */
  reload(): void;
  /** Stops all new work, before the named workers and the pools' workers are ended on purpose. */
  prepareToStop(workers: string[]): Promise<void>;
  /** Ends the pools' workers, which would otherwise wait for the next tracker. */
  stopPools(): Promise<void>;
}

/** Runs a tracker. Calls `whileReady` when requests are first answered, and serves until that settles. */
export async function serveAsTracker(
  options: TrackerOptions,
  whileReady: (tracker: ReadyTracker, shutdown: AbortSignal) => Promise<void>,
): Promise<void> {
  const { log, database, stop } = options;
  const folder = openTrackerFolder(options.directory, { keys: options.keys, isShared: database !== undefined });
  const shutdown = new AbortController();
  let term: LeaderTerm | undefined;
  let served: Promise<void> | undefined;
  let hasWrittenEnvFiles = false;
  const latestTerm = () => assertDefined(term, "a ready tracker has had a term");
  const runningTerm = () => (latestTerm().ended.aborted ? undefined : latestTerm());
  const tracker: ReadyTracker = {
    root: folder.root,
    get url() {
      return latestTerm().endpoint.url;
    },
    get urls() {
      return latestTerm().endpoint.urls;
    },
    get tokens() {
      return latestTerm().tokens;
    },
    writeEnvFiles() {
      hasWrittenEnvFiles = true;
      writeBootstrapTokens(folder.root, tracker.urls, tracker.tokens);
    },
    async prepareToStop(names) {
      await runningTerm()?.prepareToStop(names);
    },
    async stopPools() {
      await runningTerm()?.stopPools();
    },
    reload() {
      runningTerm()?.reloadSettings();
    },
  };
  const onReady = (latest: LeaderTerm) => {
    term = latest;
    if (hasWrittenEnvFiles) tracker.writeEnvFiles();
    served ??= whileReady(tracker, shutdown.signal);
    served.finally(() => shutdown.abort()).catch(() => {}); // A failure is reported where `served` is awaited.
  };
  stop?.addEventListener("abort", () => {
    if (!term) shutdown.abort();
  });
  try {
    const settingsPath =
      options.settingsFile === null ? ensureDefaultSettingsFile(folder.root) : resolve(options.settingsFile);
    const settings = new SettingsFile(settingsPath, options.pool);
    const authority = await CertificateAuthority.load(folder.keys, options.authority);
    const context = { options, log, folder, settings, authority, vault: new Vault(folder.secret) };
    if (database === undefined) {
      await serveWithoutFailover(context, onReady, shutdown.signal);
    } else {
      const { serveWithLeaderElection } = await import("./failover/leader-election.ts");
      await serveWithLeaderElection(context, database, onReady, shutdown.signal);
    }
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
  const { folder, options } = context;
  const database = await openLocalDatabase(context);
  const listen = async (endpoint: TrackerEndpoint) => {
    const port = await endpoint.listen(database.cluster.last_port);
    if (port === database.cluster.last_port) return;
    database.cluster.last_port = port;
    database.enqueueWrite(saveLastPort(port));
    await database.flushIgnoringErrors();
  };
  try {
    const blobStore =
      options.staging === undefined
        ? new LocalBlobStore(folder.staged)
        : openSharedBlobStore(options.staging, folder, database.db);
    await serveAsLeader(context, { database, blobStore, listen }, onReady, shutdown);
  } finally {
    await database.close();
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
