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
  /** The inode keys of folders that are never copied, so that shipping one above them does not copy the copy. */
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
  /** Resolves to the total that the fetcher may write. */
  requestSpace(minBytes: number, maxBytes: number): Promise<number>;
  /** Called before each request, so that no credentials are kept. Null once every waiting job's have been refused. */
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
