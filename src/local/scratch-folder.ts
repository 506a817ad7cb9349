// The process of each local job has a scratch folder of its own, and holds a lock on it. A later job removes the
// folders whose locks are free. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname, tmpdir } from "node:os";
import { basename, join } from "node:path";
import { crc32 } from "node:zlib";
import { withoutStoreCredentials, type StoreAccessMap } from "../model/store-access.ts";
import { HowdahError, systemErrorCode } from "../model/errors.ts";
import { isRemoteLocation, joinLocation, storeRootOf } from "../model/files/locations.ts";
import { fileStore } from "../storage/local-fs/file-store.ts";
import { removeTree, replaceFile } from "../storage/local-fs/file-operations.ts";
import { HADOOP_JOB_FOLDER } from "../storage/output-layout.ts";
import type { Store } from "../storage/store.ts";
import { StoreRegistry } from "../storage/store-registry.ts";
import { acquirePipeLock, probePipeLock } from "../system/folder-lock.ts";

const TMPFS_MAGIC = 0x01021994;
/** A folder with no lock is still being set up, unless it is older than this. */
const SETUP_GRACE_MS = 60_000;
/** How long a dead process's folder is kept for a job that has the credentials to release its claim on S3 or HDFS. */
const CLAIM_RETENTION_MS = 30 * 86_400_000;

/** The output folders that a process has claimed, as its scratch folder stores them in `run.json`. */
interface ClaimManifest {
  version: 1;
  /** A claim on S3 or HDFS says where its store is, and keeps no secret. */
  claims: { output: string; nonce: string; stores?: StoreAccessMap; isJavaJob?: boolean }[];
}

/** A folder's name includes its user and host, because a pipe lock cannot be seen from another machine. */
const namePrefix = () => `howdah-${process.getuid!()}-${crc32(hostname()).toString(36)}-`;

/** Returns the temporary folder, or /var/tmp if /tmp is in memory, because spills belong on a disk. */
function defaultRoot(): string {
  const root = tmpdir();
  const isMemory = root === "/tmp" && !process.env.TMPDIR && fs.statfsSync(root).type === TMPFS_MAGIC;
  return isMemory && fs.existsSync("/var/tmp") ? "/var/tmp" : root;
}

export class ScratchFolder {
  /** The folder that the worker uses. */
  readonly workDirectory: string;
  readonly #folder: string;
  readonly #lockFd: number;
  readonly #discoveryLink: string | null;
  readonly #manifest: ClaimManifest = { version: 1, claims: [] };

  /** Creates a scratch folder, after removing those that dead processes left. */
  static async create(chosenRoot: string | undefined, stores: StoreAccessMap = {}): Promise<ScratchFolder> {
    const root = chosenRoot ?? defaultRoot();
    for (const place of new Set([root, defaultRoot()])) await removeOrphanedFolders(place, stores);
    try {
      fs.mkdirSync(root, { recursive: true });
      return new ScratchFolder(fs.mkdtempSync(join(fs.realpathSync(root), namePrefix())));
    } catch (error) {
      if (error instanceof HowdahError || systemErrorCode(error) === "ENOSPC") throw error;
      throw unusableScratchError(root, systemErrorCode(error) ?? "an error");
    }
  }

  private constructor(folder: string) {
    this.#folder = folder;
    this.workDirectory = join(folder, "work");
    try {
      fs.mkdirSync(this.workDirectory);
      this.#lockFd = acquirePipeLock(this.lockPath);
    } catch (error) {
      removeTree(folder);
      throw error;
    }
    this.#discoveryLink = createDiscoveryLink(folder);
  }

  /** The pipe lock that is held for as long as this folder is in use. */
  get lockPath(): string {
    return join(this.#folder, "lock");
  }

  /** Records a claim on an output folder, so that a later job can release the claim if this process is killed. */
  recordClaim(claim: ClaimManifest["claims"][number]): void {
    this.#manifest.claims.push(withoutStoreCredentials(claim));
    replaceFile(join(this.#folder, "run.json"), JSON.stringify(this.#manifest));
  }

  remove(): void {
    try {
      removeScratchFolder(this.#folder);
      if (this.#discoveryLink) fs.rmSync(this.#discoveryLink, { force: true });
    } finally {
      fs.closeSync(this.#lockFd);
    }
  }
}

/** Links to a folder from the default root, so that any later job can find a folder that `--scratch` put elsewhere. */
function createDiscoveryLink(folder: string): string | null {
  const link = join(defaultRoot(), basename(folder));
  try {
    fs.symlinkSync(folder, link);
    return link;
  } catch {
    return null; // The folder is in the default place itself, or that place cannot be written.
  }
}

/**
 * Removes the scratch folders of dead processes. A folder that cannot be removed now never stops this job, and the
 * next job tries again.
 */
async function removeOrphanedFolders(root: string, stores: StoreAccessMap): Promise<void> {
  const prefix = namePrefix();
  const names = ignoreErrors(() => fs.readdirSync(root));
  for (const name of names?.filter((entry) => entry.startsWith(prefix)) ?? []) {
    await removeIfOrphaned(join(root, name), stores).catch(() => {});
  }
}

async function removeIfOrphaned(path: string, stores: StoreAccessMap): Promise<void> {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (stats?.uid !== process.getuid!()) return;
  if (stats.isSymbolicLink()) {
    const folder = fs.readlinkSync(path);
    if (basename(folder) === basename(path) && fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
      await removeIfOrphaned(folder, stores);
    }
    if (!fs.existsSync(folder)) fs.unlinkSync(path);
    return;
  }
  if (!stats.isDirectory() || isInUse(path, stats)) return;
  const manifest = ignoreErrors(() => JSON.parse(fs.readFileSync(join(path, "run.json"), "utf8")) as ClaimManifest);
  if (manifest && manifest.version !== 1) return; // A later release wrote it, and knows how to remove it.
  removeTree(join(path, "work"));
  for (const claim of manifest?.claims ?? []) {
    if (!isRemoteLocation(claim.output)) {
      await discardClaim(fileStore, claim);
      continue;
    }
    const isDiscarded = await discardRemoteClaim(claim, stores);
    if (!isDiscarded && Date.now() - fs.lstatSync(join(path, "run.json")).mtimeMs < CLAIM_RETENTION_MS) return;
  }
  removeScratchFolder(path);
}

/** Releases a claim on S3 or HDFS. Resolves to false if this job has no credentials for the claim's store. */
async function discardRemoteClaim(
  claim: ClaimManifest["claims"][number],
  currentStores: StoreAccessMap,
): Promise<boolean> {
  const { output, stores: recordedStores } = claim;
  const root = storeRootOf(output);
  const storeAddressOf = (stores: StoreAccessMap = {}) =>
    JSON.stringify(withoutStoreCredentials({ stores }).stores[root]);
  if (storeAddressOf(recordedStores) !== storeAddressOf(currentStores)) return false;
  const stores = await new StoreRegistry().add({ [root]: currentStores[root]! }, { retryMs: 2000 });
  await discardClaim(stores.at(output), claim).finally(() => stores.close());
  return true;
}

async function discardClaim(
  store: Store,
  { output, nonce, isJavaJob }: ClaimManifest["claims"][number],
): Promise<void> {
  const claim = store.claim(output, nonce);
  // Hadoop's committer has a folder beside the claim. If a commit had begun, that folder stays, and so keeps other
  // jobs from reading the partial output.
  if (isJavaJob && (await claim.isHeld()) && (await store.list(output)).length === 1)
    await store.remove(joinLocation(output, HADOOP_JOB_FOLDER));
  await claim.discard();
}

function isInUse(folder: string, stats: fs.Stats): boolean {
  const state = probePipeLock(join(folder, "lock"));
  return state === "absent" ? Date.now() - stats.mtimeMs < SETUP_GRACE_MS : state === "held";
}

/** Removes the work folder first. If the removal is cut short, the free lock still marks the rest as orphaned. */
function removeScratchFolder(folder: string): void {
  removeTree(join(folder, "work"));
  removeTree(folder);
}

function ignoreErrors<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function unusableScratchError(root: string, reason: string): HowdahError {
  return new HowdahError("SYSTEM", `${root} cannot be used for scratch files (${reason}).`, {
    remedy: "Choose a writable folder on a local disk with --scratch DIR.",
  });
}
