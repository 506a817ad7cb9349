// What the cache asks of a fetcher, which is usually a process under the account of the job's user.

import type { StoreAccess } from "../../model/store-access.ts";
import type { Failure } from "../../model/errors.ts";
import type { OsAccount } from "../../protocol/messages.ts";
import type { FolderScan } from "../folder-scan.ts";

/** The name of the file, the folder or the unpacked archive, in the folder that a fetcher fills. */
export const CONTENT_NAME = "content";

/** One job's way to a source. */
export interface SourceRoute {
  url: string;
  /** The header. */
  authorization: string | null;
  /** For a location on S3 or HDFS. */
  store?: StoreAccess;
  /** For a staged file: a tracker is known by this certificate, and is waited for however long it is away. */
  tracker?: { authority: string | null };
}

export interface SourceProbe {
  /** Null if nothing would show that it had changed. */
  version: string | null;
  bytes: number | null;
  isFolder: boolean;
}

interface FetcherRequestBase {
  stallMs: number;
  /** The identities of folders that are never copied, so that shipping one above them does not copy the copy. */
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
  /** What it may write before it must ask for more. */
  roomBytes: number;
}

export type FetcherRequest = ProbeRequest | FetchRequest;
export type FetcherResult<TRequest extends FetcherRequest> = TRequest extends ProbeRequest
  ? SourceProbe[]
  : FolderScan;

/** A fetcher's way back to the cache. */
export interface FetcherCallbacks {
  signal: AbortSignal;
  /** Resolves to what it may now write in all. */
  requestSpace(least: number, most: number): Promise<number>;
  /** Asked before each request, so that no credentials are kept. Null once every waiter's were refused. */
  nextRoute(lastWasRefused: boolean): Promise<SourceRoute | null>;
  /** Also its sign of life. */
  progress(receivedBytes?: number): void;
  onRetry(reason: string): void;
}

export type ToFetcher = { order: FetcherRequest; account: OsAccount | null } | { answer: unknown };

export type FromFetcher =
  | { kind: "room"; least: number; most: number }
  | { kind: "route"; lastWasRefused: boolean }
  | { kind: "progress"; receivedBytes: number }
  | { kind: "retrying"; reason: string }
  | { kind: "done"; result: FetcherResult<FetcherRequest> }
  | { kind: "failed"; failure: Failure };
