// Turns a job's shipped files into cache keys. Each job probes its sources again, with its own user's rights.

import { createHash } from "node:crypto";
import { pathToFileURL } from "node:url";
import type { CacheVisibility } from "../model/files/cache-stats.ts";
import { assertDefined } from "../util/assert.ts";
import { Semaphore } from "../util/concurrency.ts";
import { unlessAborted } from "../util/deferred.ts";
import { KiB } from "../model/limits.ts";
import { isRemoteLocation, storeRootOf } from "../model/files/locations.ts";
import type { OsAccount } from "../protocol/messages.ts";
import {
  knownSha256Of,
  computeCacheHintKey,
  isPublicFile,
  isUrlSource,
  sourceLabel,
} from "../model/files/shipped-files.ts";
import type { ShippedFile, StagedFile } from "../model/spec.ts";
import type { SubmittedJob } from "../model/attempts/task-work.ts";
import { isRoot, NOBODY_ACCOUNT } from "../system/accounts.ts";
import type { FetcherCallbacks, SourceProbe, SourceRoute } from "./fetcher/protocol.ts";
import { runFetcher, type FetcherProcessOptions } from "./fetcher/run-fetcher.ts";

/** A staged or local file up to this size is fetched without a fetcher process, which would cost more than the copy. */
const MAX_INLINE_BYTES = 256 * KiB;
const MAX_PROBING_JOBS = 8;

/** A job, as the cache sees it. */
export interface CacheJobContext {
  job: SubmittedJob;
  /** Null for the worker's own account. */
  account: OsAccount | null;
  publicPrefixes: string[];
  /** The owner of the job's private entries. By default, the job's user. */
  cacheOwner?: string;
  /** How to download a staged file. Null for a local job, which stages nothing. */
  routeTo: ((file: StagedFile) => SourceRoute) | null;
}

/** The facts about an entry that are the same for every job. The label is stored with the entry. */
export interface EntryLabel {
  key: string;
  hint: string;
  source: string;
  visibility: CacheVisibility;
  user: string | null;
}

/** One shipped file of one job, with all that the cache needs to find or fetch it. */
export interface ResolvedCacheFile extends EntryLabel, SourceProbe {
  route: SourceRoute;
  archive: ShippedFile["archive"];
  sha256: string | null;
  /** Whether the version alone cannot show that another copy, perhaps on another worker, is the same. */
  needsDigest: boolean;
  /** The account that fetches the file. */
  account: OsAccount | null;
  /** The account that may read the entry, unless the entry is public. */
  reader: OsAccount | null;
  /** Whether the worker fetches the file itself, without a fetcher process. */
  isInline: boolean;
}

export interface FetchSettings extends FetcherProcessOptions {
  stallMs: number;
  /** The inode keys of folders that are never copied. */
  avoid: string[];
  onRetry(reason: string): void;
}

interface Resolution {
  resolvedFiles: Promise<ResolvedCacheFile[]>;
  waiters: number;
  abortController: AbortController;
  isDone: boolean;
}

export class FileResolver {
  readonly #settings: FetchSettings;
  readonly #resolutions = new Map<CacheJobContext, Resolution>();
  readonly #probeSemaphore = new Semaphore(MAX_PROBING_JOBS);

  constructor(settings: FetchSettings) {
    this.#settings = settings;
  }

  /**
   * Probes a job's files and works out their cache keys. The job's attempts share this work, which stops when no
   * attempt waits for it. A failure is not remembered.
   */
  async resolveFiles(context: CacheJobContext, signal: AbortSignal): Promise<ResolvedCacheFile[]> {
    const resolution = this.#resolutions.get(context) ?? this.#startResolution(context);
    resolution.waiters++;
    try {
      return await unlessAborted(resolution.resolvedFiles, signal);
    } finally {
      resolution.waiters--;
      if (resolution.waiters === 0 && !resolution.isDone) {
        resolution.abortController.abort();
        this.#forget(context, resolution);
      }
    }
  }

  /**
   * Discards a stale resolution, unless another attempt has done so already. With `unversionedKey`, the resolution is
   * kept instead, and that file is copied as it is, for this job alone.
   */
  async refresh(
    context: CacheJobContext,
    stale: ResolvedCacheFile[],
    unversionedKey: string | null,
  ): Promise<void> {
    const resolution = this.#resolutions.get(context);
    if (!resolution?.isDone) return;
    const current = await resolution.resolvedFiles;
    if (current !== stale || this.#resolutions.get(context) !== resolution) return;
    if (unversionedKey === null) return this.#forget(context, resolution);
    const { files } = context.job.spec;
    resolution.resolvedFiles = Promise.resolve(
      stale.map((resolved, index) =>
        resolved.key === unversionedKey
          ? toResolvedFile(files[index]!, context, { ...resolved, version: null })
          : resolved,
      ),
    );
  }

  releaseJob(context: CacheJobContext): void {
    this.#resolutions.delete(context);
  }

  /** Does nothing if a later resolution has replaced this one. */
  #forget(context: CacheJobContext, resolution: Resolution): void {
    if (this.#resolutions.get(context) === resolution) this.#resolutions.delete(context);
  }

  #startResolution(context: CacheJobContext): Resolution {
    const abortController = new AbortController();
    const resolution = {
      resolvedFiles: this.#resolve(context, abortController.signal),
      waiters: 0,
      abortController,
      isDone: false,
    };
    resolution.resolvedFiles.then(
      () => {
        resolution.isDone = true;
      },
      () => this.#forget(context, resolution),
    );
    this.#resolutions.set(context, resolution);
    return resolution;
  }

  async #resolve(context: CacheJobContext, signal: AbortSignal): Promise<ResolvedCacheFile[]> {
    const { files } = context.job.spec;
    const probes = new Map<ShippedFile, SourceProbe>();
    // Private and public files are probed apart, because they are read with different accounts.
    for (const isPublic of [false, true]) {
      const group = files.filter((file) => !file.staged && isPublicFile(file, context.publicPrefixes) === isPublic);
      if (group.length === 0) continue;
      const found = await this.#probeSemaphore.withPermit(() => this.#probe(group, context, signal), signal);
      for (const [index, probe] of found.entries()) probes.set(group[index]!, probe);
    }
    return files.map((file) => {
      const probe = file.staged ? { version: null, bytes: file.staged.bytes, isFolder: false } : probes.get(file);
      return toResolvedFile(file, context, assertDefined(probe, "every file that is not staged is probed"));
    });
  }

  #probe(files: ShippedFile[], context: CacheJobContext, signal: AbortSignal): Promise<SourceProbe[]> {
    const { stallMs, avoid } = this.#settings;
    const routes = files.map((file) => routeTo(file, context));
    const account = accountFor(files[0]!, context);
    // A cluster's worker probes files in a fetcher process, because a dead mount would block its own threads. S3 and
    // HDFS are always probed in a fetcher process, which keeps their clients out of the worker.
    const isInline =
      account === null &&
      routes.every(({ url, store }) => !store && (context.routeTo === null || !url.startsWith("file:")));
    const unused = () => Promise.reject(new Error("a probe writes nothing"));
    const callbacks: FetcherCallbacks = {
      signal,
      requestSpace: unused,
      nextRoute: unused,
      progress() {},
      onRetry: (reason) => this.#settings.onRetry(reason),
    };
    return runFetcher(
      { request: { kind: "probe", routes, stallMs, avoid }, folder: "/", account, isInline, callbacks },
      this.#settings,
    );
  }
}

function toResolvedFile(
  file: ShippedFile,
  context: CacheJobContext,
  { version, bytes, isFolder }: SourceProbe,
): ResolvedCacheFile {
  const { job, publicPrefixes } = context;
  const route = routeTo(file, context);
  const account = accountFor(file, context);
  const sha256 = isFolder ? null : knownSha256Of(file);
  const archive = archiveFormatOf(file, isFolder);
  const isSmall = archive === null && !isFolder && bytes !== null && bytes <= MAX_INLINE_BYTES;
  const isFile = route.url.startsWith("file:");
  const isIdentified = sha256 !== null || file.staged !== undefined;
  // A store gives every worker the same version, and a local job has one worker.
  const hasCommonVersion = version !== null && (route.store !== undefined || (isFile && context.routeTo === null));
  const needsDigest = !isIdentified && !hasCommonVersion;
  const isSmallLocalFile = isSmall && context.routeTo === null && isFile;
  const isReusable = file.visibility !== "job" && (sha256 ?? version) !== null && !isSmallLocalFile;
  const isPublic = isPublicFile(file, publicPrefixes);
  const visibilityIfReusable = isPublic ? "public" : "private";
  const visibility = isReusable ? visibilityIfReusable : "job";
  const user = context.cacheOwner ?? job.user;
  const owner = { public: [], private: [user, context.account?.uid], job: [job.nonce] }[visibility];
  // `content` is the part of the key that identifies the bytes.
  // - Without a checksum, it is the URL and the version. A local file's version differs between machines, so "digest"
  //   keeps a job that needs a digest from getting an entry that has none.
  // - With a checksum, it is the checksum and the kind of source, so any waiting job's URL can supply the entry. A
  //   public entry is tied to one URL, or any user could make its download fail by giving the checksum with a bad URL.
  const content =
    sha256 === null
      ? [route.url, version, ...(isFile && needsDigest ? ["digest"] : [])]
      : [isPublic ? route.url : (route.store?.kind ?? isFile), sha256];
  return {
    key: createHash("sha256")
      .update(JSON.stringify([visibility, owner, content, archive]))
      .digest("hex"),
    hint: computeCacheHintKey(file, job.user, publicPrefixes),
    source: sourceLabel(file.source),
    visibility,
    user: visibility === "public" ? null : user,
    route,
    version,
    bytes,
    isFolder,
    archive,
    sha256,
    needsDigest,
    account,
    reader: context.account,
    isInline: isSmallLocalFile || (isSmall && file.staged !== undefined),
  };
}

/** A staged folder travels as a tar archive. Any other folder is copied as it is. */
function archiveFormatOf(file: ShippedFile, isFolder: boolean): ShippedFile["archive"] {
  if (file.staged?.isFolder) return "tar";
  return isFolder ? null : file.archive;
}

function routeTo(file: ShippedFile, context: CacheJobContext): SourceRoute {
  if (file.staged) return assertDefined(context.routeTo, "only a cluster's job has staged files")(file.staged);
  if (isRemoteLocation(file.source))
    return { url: file.source, authorization: null, store: context.job.spec.stores?.[storeRootOf(file.source)] };
  const url = isUrlSource(file.source) ? file.source : pathToFileURL(file.source).href;
  return { url, authorization: isPublicFile(file, context.publicPrefixes) ? null : (file.authorization ?? null) };
}

/** A public file is fetched as `nobody`, so that a public entry never holds what only some users may read. */
function accountFor(file: ShippedFile, { account, publicPrefixes }: CacheJobContext): OsAccount | null {
  return isPublicFile(file, publicPrefixes) && isRoot() ? NOBODY_ACCOUNT : account;
}
