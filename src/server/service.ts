import { resolve } from "node:path";
import { HowdahError, messageOf, refusal } from "../model/errors.ts";
import type { Log } from "../system/log.ts";
import { Authority, type AuthorityFiles } from "./auth/authority.ts";
import { Vault } from "./auth/vault.ts";
import { SettingsFile } from "./config/file.ts";
import type { PoolOptions } from "./config/pools.ts";
import { reloadUnasked } from "./config/reload.ts";
import { FolderShelf } from "./staging/folder-shelf.ts";
import { sharedShelf } from "./staging/shared-shelf.ts";
import { openSqlite } from "./db/sqlite.ts";
import { Store } from "./db/store.ts";
import type { Endpoint, EndpointOptions } from "./endpoint.ts";
import { writeFirstTokens, type FirstTokens } from "./auth/first-tokens.ts";
import { openTrackerFolder, ownSettingsFile } from "./folder.ts";
import { MachineEvidence } from "./backup/restore-detection.ts";
import { lead, type Site, type Term } from "./term.ts";

export interface TrackerOptions extends EndpointOptions {
  directory: string;
  /** Null for the one in its folder. */
  settingsFile: string | null;
  /** Null for its own. */
  authority: AuthorityFiles | null;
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
  readonly tokens: FirstTokens;
  /** Writes admin.env and worker.env, now and whenever it leads again. */
  announce(): void;
  reload(): void;
  /** Before the named workers and the pools' are ended on purpose. */
  prepareToStop(workers: string[]): Promise<void>;
  /** Ends their workers, which would otherwise wait for the next tracker. */
  dismissPools(): Promise<void>;
}

/** Calls `whileReady` when requests are first answered, and serves until that settles. */
export async function serveAsTracker(
  options: TrackerOptions,
  whileReady: (tracker: ReadyTracker, ending: AbortSignal) => Promise<void>,
): Promise<void> {
  const { log, database, stop } = options;
  const folder = openTrackerFolder(options.directory, { keys: options.keys, isShared: database !== undefined });
  const ending = new AbortController();
  let [term, served, isAnnounced] = [undefined as Term | undefined, undefined as Promise<void> | undefined, false];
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
    announce() {
      isAnnounced = true;
      writeFirstTokens(folder.root, tracker.urls, tracker.tokens);
    },
    async prepareToStop(names) {
      if (term!.ended.aborted) return;
      const { workers, pools, store } = term!.parts;
      workers.prepareToStop([...names, ...pools.keepers.flatMap((keeper) => keeper.workerNames)]);
      await store.settled();
    },
    async dismissPools() {
      if (!term!.ended.aborted) await term!.parts.pools.dismiss();
    },
    reload() {
      if (!term!.ended.aborted) reloadUnasked(term!.parts);
    },
  };
  const onReady = (latest: Term) => {
    term = latest;
    if (isAnnounced) tracker.announce();
    served ??= whileReady(tracker, ending.signal);
    served.finally(() => ending.abort()).catch(() => {});
  };
  stop?.addEventListener("abort", () => term ?? ending.abort());
  try {
    const settings = new SettingsFile(
      options.settingsFile === null ? ownSettingsFile(folder) : resolve(options.settingsFile),
      options.pool,
    );
    const authority = await Authority.load(folder.keys, options.authority);
    const site = { options, log, folder, settings, authority, vault: new Vault(folder.secret) };
    if (database === undefined) await leadAlone(site, onReady, ending.signal);
    else await (await import("./failover/leadership.ts")).takeTurns(site, database, onReady, ending.signal);
    await served;
  } finally {
    ending.abort();
    folder.unlock();
  }
}

async function leadAlone(site: Site, onReady: (term: Term) => void, ending: AbortSignal): Promise<void> {
  const [{ folder, options }, store] = [site, await openOwnStore(site)];
  const listen = async (endpoint: Endpoint) => {
    const port = await endpoint.listen(store.cluster.last_port);
    if (port === store.cluster.last_port) return;
    store.cluster.last_port = port;
    store.decide((db) => db.updateTable("cluster").set({ last_port: port }).execute());
    await store.settled();
  };
  try {
    const shelf =
      options.staging === undefined
        ? new FolderShelf(folder.staged)
        : sharedShelf(options.staging, folder, store.db);
    await lead(site, { store, shelf, listen }, onReady, ending);
  } finally {
    await store.close();
  }
}

async function openOwnStore({ folder, options, log }: Site): Promise<Store> {
  const { database } = folder;
  try {
    return await Store.open(openSqlite(database), log, undefined, new MachineEvidence(folder, options));
  } catch (error) {
    if (error instanceof HowdahError) throw error;
    throw refusal(
      "FOLDER_UNUSABLE",
      `The tracker's database ${database} cannot be opened: ${messageOf(error)}`,
      "If the disk is full, free some space. If the file is damaged, restore the folder from a backup.",
    );
  }
}
