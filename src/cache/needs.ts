// From a job's files to what the cache is asked for. Each job looks at its URLs afresh, with its own rights.

import { createHash } from "node:crypto";
import { pathToFileURL } from "node:url";
import type { Visibility } from "../model/cache.ts";
import { Gate, unlessAborted } from "../util/deferred.ts";
import { KiB } from "../model/limits.ts";
import { isRemote, rootOf } from "../model/locations.ts";
import type { Account } from "../protocol/messages.ts";
import { hashOf, hintOf, isPublic, isUrl, labelOf } from "../model/sources.ts";
import type { ShippedFile, StagedFile } from "../model/spec.ts";
import type { Job } from "../model/work.ts";
import { isRoot, NOBODY } from "../system/accounts.ts";
import type { FetchLink, Probe, Route } from "./fetcher/protocol.ts";
import { runErrand, type FetcherHost } from "./fetchers.ts";

/** Up to this size, a process would cost far more than the copy. */
const SMALL_BYTES = 256 * KiB;
const MAX_PROBING_JOBS = 8;

/** A job, as the cache sees it. */
export interface Tenant {
  job: Job;
  /** Null for the worker's own. */
  account: Account | null;
  publicPrefixes: string[];
  /** Whose its private entries are. By default the job's user. */
  cacheOwner?: string;
  /** Null in a local run, where nothing is staged. */
  routeTo: ((file: StagedFile) => Route) | null;
}

/** What is known of an entry whoever asks for it. It is stored with the entry. */
export interface Label {
  key: string;
  hint: string;
  source: string;
  visibility: Visibility;
  user: string | null;
}

/** One job's need of one file. */
export interface Need extends Label, Probe {
  route: Route;
  archive: ShippedFile["archive"];
  sha256: string | null;
  /** Whether its version alone cannot show that another copy, perhaps on another worker, is the same. */
  needsDigest: boolean;
  /** Who fetches it. */
  account: Account | null;
  /** Who may read it, unless it is public. */
  reader: Account | null;
  isInline: boolean;
}

export interface ProbeSettings extends FetcherHost {
  stallMs: number;
  avoid: string[];
  onRetry(reason: string): void;
}

interface Look {
  needs: Promise<Need[]>;
  waiters: number;
  stopper: AbortController;
  isDone: boolean;
}

export class Needs {
  readonly #settings: ProbeSettings;
  readonly #looks = new Map<Tenant, Look>();
  readonly #gate = new Gate(MAX_PROBING_JOBS);

  constructor(settings: ProbeSettings) {
    this.#settings = settings;
  }

  /** A job's attempts share one look, which stops when none waits for it. One that fails is not remembered. */
  async of(tenant: Tenant, signal: AbortSignal): Promise<Need[]> {
    const look = this.#looks.get(tenant) ?? this.#begin(tenant);
    look.waiters++;
    try {
      return await unlessAborted(look.needs, signal);
    } finally {
      if (--look.waiters === 0 && !look.isDone) {
        look.stopper.abort();
        if (this.#looks.get(tenant) === look) this.#looks.delete(tenant);
      }
    }
  }

  /** Looks again, unless another attempt has since. With `unversioned`, that need is for this job alone from now on. */
  async renew(tenant: Tenant, stale: Need[], unversioned: string | null): Promise<void> {
    const look = this.#looks.get(tenant);
    if (!look?.isDone || (await look.needs) !== stale || this.#looks.get(tenant) !== look) return;
    if (unversioned === null) return void this.#looks.delete(tenant);
    const files = tenant.job.spec.files;
    look.needs = Promise.resolve(
      stale.map((need, index) =>
        need.key === unversioned ? needOf(files[index]!, tenant, { ...need, version: null }) : need,
      ),
    );
  }

  forget(tenant: Tenant): void {
    this.#looks.delete(tenant);
  }

  #begin(tenant: Tenant): Look {
    const stopper = new AbortController();
    const look = { needs: this.#resolve(tenant, stopper.signal), waiters: 0, stopper, isDone: false };
    look.needs.then(
      () => (look.isDone = true),
      () => this.#looks.get(tenant) === look && this.#looks.delete(tenant),
    );
    this.#looks.set(tenant, look);
    return look;
  }

  async #resolve(tenant: Tenant, signal: AbortSignal): Promise<Need[]> {
    const { files } = tenant.job.spec;
    const probes = new Map<ShippedFile, Probe>();
    for (const isShared of [false, true]) {
      const group = files.filter((file) => !file.staged && isPublic(file, tenant.publicPrefixes) === isShared);
      const found = group.length > 0 ? await this.#gate.pass(() => this.#probe(group, tenant, signal), signal) : [];
      for (const [index, probe] of found.entries()) probes.set(group[index]!, probe);
    }
    return files.map((file) =>
      needOf(file, tenant, probes.get(file) ?? { version: null, bytes: file.staged!.bytes, isFolder: false }),
    );
  }

  #probe(files: ShippedFile[], tenant: Tenant, signal: AbortSignal): Promise<Probe[]> {
    const { stallMs, avoid } = this.#settings;
    const [routes, account] = [files.map((file) => routeTo(file, tenant)), accountFor(files[0]!, tenant)];
    // A dead mount would take the worker's own threads with it, which only a local run can afford.
    // A store's client and its credentials stay out of the worker's process in any case.
    const isInline =
      account === null &&
      routes.every(({ url, store }) => !store && (tenant.routeTo === null || !url.startsWith("file:")));
    const unused = () => Promise.reject(new Error("a probe writes nothing"));
    const link: FetchLink = {
      signal,
      room: unused,
      route: unused,
      progress() {},
      retrying: (reason) => this.#settings.onRetry(reason),
    };
    return runErrand(
      { order: { kind: "probe", routes, stallMs, avoid }, folder: "/", account, isInline, link },
      this.#settings,
    );
  }
}

function needOf(file: ShippedFile, tenant: Tenant, { version, bytes, isFolder }: Probe): Need {
  const { job, publicPrefixes } = tenant;
  const [route, account, sha256] = [
    routeTo(file, tenant),
    accountFor(file, tenant),
    isFolder ? null : hashOf(file),
  ];
  const archive = file.staged?.isFolder ? "tar" : isFolder ? null : file.archive;
  const isSmall = archive === null && !isFolder && bytes !== null && bytes <= SMALL_BYTES;
  const isFile = route.url.startsWith("file:");
  const isIdentified = sha256 !== null || file.staged !== undefined;
  // A store gives every worker the same version, and a local job has one worker.
  const hasCommonVersion = version !== null && (route.store !== undefined || (isFile && tenant.routeTo === null));
  const needsDigest = !isIdentified && !hasCommonVersion;
  const isLocalScrap = isSmall && tenant.routeTo === null && isFile;
  const isKept = file.visibility !== "job" && (sha256 ?? version) !== null && !isLocalScrap;
  const isShared = isPublic(file, publicPrefixes);
  const visibility = !isKept ? "job" : isShared ? "public" : "private";
  const user = tenant.cacheOwner ?? job.user;
  const owner = { public: [], private: [user, tenant.account?.uid], job: [job.nonce] }[visibility];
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
    hint: hintOf(file, job.user, publicPrefixes),
    source: labelOf(file.source),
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
    reader: tenant.account,
    isInline: isLocalScrap || (isSmall && file.staged !== undefined),
  };
}

function routeTo(file: ShippedFile, tenant: Tenant): Route {
  if (file.staged) return tenant.routeTo!(file.staged);
  if (isRemote(file.source))
    return { url: file.source, authorization: null, store: tenant.job.spec.stores?.[rootOf(file.source)] };
  const url = isUrl(file.source) ? file.source : pathToFileURL(file.source).href;
  return { url, authorization: isPublic(file, tenant.publicPrefixes) ? null : (file.authorization ?? null) };
}

/** What is public is fetched with nobody's rights, so that it cannot be anything that only somebody may read. */
function accountFor(file: ShippedFile, { account, publicPrefixes }: Tenant): Account | null {
  return isPublic(file, publicPrefixes) && isRoot() ? NOBODY : account;
}
