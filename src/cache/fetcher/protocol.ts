// What the cache asks of a fetcher, which is usually a process under the account of the job's user.

import type { StoreAccess } from "../../model/store-access.ts";
import type { Failure } from "../../model/errors.ts";
import type { OsAccount } from "../../protocol/messages.ts";
import type { FolderScan } from "./folder-scan.ts";

/** The name of the file, the folder or the unpacked archive, in the folder that a fetcher fills. */
export const CONTENT_NAME = "content";

/** The address and the credentials with which one job reaches a source. */
export interface SourceRoute {
  url: string;
  /** The value of the Authorization header. */
  authorization: string | null;
  /** Set for a location on S3 or HDFS. */
  store?: StoreAccess;
  /** Set for a staged file. The tracker is verified with this certificate, and is retried for as long as it is down. */
  tracker?: { authority: string | null };
}

export interface SourceProbe {
  /** Null if nothing would show that the source had changed. */
  version: string | null;
  bytes: number | null;
  isFolder: boolean;
}

interface FetcherRequestBase {
  stallMs: number;
  /** The inode keys of folders to leave out. A shipped folder that contains the cache would otherwise copy itself. */
  avoid: string[];
}

export interface ProbeRequest extends FetcherRequestBase {
  kind: "probe";
  routes: SourceRoute[];
}

export interface FetchRequest extends FetcherRequestBase, SourceProbe {
  kind: "fetch";
  label: string;
  archive: "zip" | "tar" | null;
  sha256: string | null;
  needsDigest: boolean;
  /** How much the fetcher may write before it must ask for more space. */
  reservedBytes: number;
}

export type FetcherRequest = ProbeRequest | FetchRequest;
export type FetcherResult<TRequest extends FetcherRequest> = TRequest extends ProbeRequest
  ? SourceProbe[]
  : FolderScan;

/** The calls that a fetcher makes to the cache. */
export interface FetcherCallbacks {
  signal: AbortSignal;
  /** Asks for space in the cache. Both sizes, and the result, are totals that the fetcher may write. */
  requestSpace(minBytes: number, maxBytes: number): Promise<number>;
  /**
   * Gets the route of a job that still waits for the file. A source calls this before each request, so that it keeps no
   * job's credentials. Resolves to null once the credentials of every waiting job have been refused.
   */
  nextRoute(lastWasRefused: boolean): Promise<SourceRoute | null>;
  /** Reports progress, and serves as the fetcher's heartbeat. */
  progress(receivedBytes?: number): void;
  onRetry(reason: string): void;
}

export type ToFetcher =
  | { kind: "request"; request: FetcherRequest; account: OsAccount | null }
  /** Answers `requestSpace` or `nextRoute`. */
  | { kind: "reply"; value: unknown };

export type FromFetcher =
  | { kind: "requestSpace"; minBytes: number; maxBytes: number }
  | { kind: "nextRoute"; lastWasRefused: boolean }
  | { kind: "progress"; receivedBytes: number }
  | { kind: "retrying"; reason: string }
  | { kind: "done"; result: FetcherResult<FetcherRequest> }
  | { kind: "failed"; failure: Failure };
