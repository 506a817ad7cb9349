// From a job's files to what the cache is asked for. Each job looks at its URLs afresh, with its own rights.

import { createHash } from "node:crypto";
import { pathToFileURL } from "node:url";
import type { CacheVisibility } from "../model/files/cache-stats.ts";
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
import { runFetcher, type FetcherProcessOptions } from "./run-fetcher.ts";

/** Up to this size, a process would cost far more than the copy. */
const MAX_INLINE_BYTES = 256 * KiB;
const MAX_PROBING_JOBS = 8;

/** A job, as the cache sees it. */
export interface CacheJobContext {
  job: SubmittedJob;
  /** Null for the worker's own. */
  account: OsAccount | null;
  publicPrefixes: string[];
  /** Whose its private entries are. By default the job's user. */
  cacheOwner?: string;
  /** Null in a local run, where nothing is staged. */
  routeTo: ((file: StagedFile) => SourceRoute) | null;
}

/** What is known of an entry whoever asks for it. It is stored with the entry. */
export interface EntryLabel {
  key: string;
  hint: string;
  source: string;
  visibility: CacheVisibility;
  user: string | null;
}

/** One job's need of one file. */
export interface ResolvedCacheFile extends EntryLabel, SourceProbe {
  route: SourceRoute;
  archive: ShippedFile["archive"];
  sha256: string | null;
  /** Whether its version alone cannot show that another copy, perhaps on another worker, is the same. */
  needsDigest: boolean;
  /** Who fetches it. */
  account: OsAccount | null;
  /** Who may read it, unless it is public. */
  reader: OsAccount | null;
  isInline: boolean;
}

export interface FetchSettings extends FetcherProcessOptions {
  stallMs: number;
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

  /** A job's attempts share one look, which stops when none waits for it. One that fails is not remembered. */
  async resolveFiles(context: CacheJobContext, signal: AbortSignal): Promise<ResolvedCacheFile[]> {
    const resolution = this.#resolutions.get(context) ?? this.#startResolution(context);
    resolution.waiters++;
    try {
      return await unlessAborted(resolution.resolvedFiles, signal);
    } finally {
      if (--resolution.waiters === 0 && !resolution.isDone) {
        resolution.abortController.abort();
        if (this.#resolutions.get(context) === resolution) this.#resolutions.delete(context);
      }
    }
  }

  /** Looks again, unless another attempt has since. With `unversioned`, that need is for this job alone from now on. */
  async refresh(context: CacheJobContext, stale: ResolvedCacheFile[], unversioned: string | null): Promise<void> {
    const resolution = this.#resolutions.get(context);
    if (
      !resolution?.isDone ||
      (await resolution.resolvedFiles) !== stale ||
      this.#resolutions.get(context) !== resolution
    )
      return;
    if (unversioned === null) return void this.#resolutions.delete(context);
    const files = context.job.spec.files;
    resolution.resolvedFiles = Promise.resolve(
      stale.map((resolved, index) =>
        resolved.key === unversioned
          ? toResolvedFile(files[index]!, context, { ...resolved, version: null })
          : resolved,
      ),
    );
  }

  releaseJob(context: CacheJobContext): void {
    this.#resolutions.delete(context);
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
      () => (resolution.isDone = true),
      () => this.#resolutions.get(context) === resolution && this.#resolutions.delete(context),
    );
    this.#resolutions.set(context, resolution);
    return resolution;
  }

  async #resolve(context: CacheJobContext, signal: AbortSignal): Promise<ResolvedCacheFile[]> {
    const { files } = context.job.spec;
    const probes = new Map<ShippedFile, SourceProbe>();
    for (const isShared of [false, true]) {
      const group = files.filter((file) => !file.staged && isPublicFile(file, context.publicPrefixes) === isShared);
      const found =
        group.length > 0
          ? await this.#probeSemaphore.withPermit(() => this.#probe(group, context, signal), signal)
          : [];
      for (const [index, probe] of found.entries()) probes.set(group[index]!, probe);
    }
    return files.map((file) =>
      toResolvedFile(
        file,
        context,
        probes.get(file) ?? { version: null, bytes: file.staged!.bytes, isFolder: false },
      ),
    );
  }

  #probe(files: ShippedFile[], context: CacheJobContext, signal: AbortSignal): Promise<SourceProbe[]> {
    const { stallMs, avoid } = this.#settings;
    const [routes, account] = [files.map((file) => routeTo(file, context)), accountFor(files[0]!, context)];
    // A dead mount would take the worker's own threads with it, which only a local run can afford.
    // A store's client and its credentials stay out of the worker's process in any case.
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
  const [route, account, sha256] = [
    routeTo(file, context),
    accountFor(file, context),
    isFolder ? null : knownSha256Of(file),
  ];
  const archive = file.staged?.isFolder ? "tar" : isFolder ? null : file.archive;
  const isSmall = archive === null && !isFolder && bytes !== null && bytes <= MAX_INLINE_BYTES;
  const isFile = route.url.startsWith("file:");
  const isIdentified = sha256 !== null || file.staged !== undefined;
  // A store gives every worker the same version, and a local job has one worker.
  const hasCommonVersion = version !== null && (route.store !== undefined || (isFile && context.routeTo === null));
  const needsDigest = !isIdentified && !hasCommonVersion;
  const isSmallLocalFile = isSmall && context.routeTo === null && isFile;
  const isReusable = file.visibility !== "job" && (sha256 ?? version) !== null && !isSmallLocalFile;
  const isShared = isPublicFile(file, publicPrefixes);
  const visibility = !isReusable ? "job" : isShared ? "public" : "private";
  const user = context.cacheOwner ?? job.user;
  const owner = { public: [], private: [user, context.account?.uid], job: [job.nonce] }[visibility];
  // With a hash, any waiter's address will do, if it is read in the same way. But a public entry is one URL's, or
  // anybody could make its download fail by naming another. A file's version differs between machines, so an entry
  // that has no digest will not do for it.
  const content =
    sha256 === null
      ? [route.url, version, ...(isFile && needsDigest ? ["digest"] : [])]
      : [isShared ? route.url : (route.store?.kind ?? isFile), sha256];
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

function routeTo(file: ShippedFile, context: CacheJobContext): SourceRoute {
  if (file.staged) return context.routeTo!(file.staged);
  if (isRemoteLocation(file.source))
    return { url: file.source, authorization: null, store: context.job.spec.stores?.[storeRootOf(file.source)] };
  const url = isUrlSource(file.source) ? file.source : pathToFileURL(file.source).href;
  return { url, authorization: isPublicFile(file, context.publicPrefixes) ? null : (file.authorization ?? null) };
}

/** What is public is fetched with nobody's rights, so that it cannot be anything that only somebody may read. */
function accountFor(file: ShippedFile, { account, publicPrefixes }: CacheJobContext): OsAccount | null {
  return isPublicFile(file, publicPrefixes) && isRoot() ? NOBODY_ACCOUNT : account;
}
