// What the cache asks of a fetcher, which is usually a process under the account of the job's user.

import type { StoreAccess } from "../../model/access.ts";
import type { Failure } from "../../model/errors.ts";
import type { Account } from "../../protocol/messages.ts";
import type { Survey } from "../survey.ts";

/** The name of the file, the folder or the unpacked archive, in the folder that a fetcher fills. */
export const CONTENT = "content";

/** One job's way to a source. */
export interface Route {
  url: string;
  /** The header. */
  authorization: string | null;
  /** For a location on S3 or HDFS. */
  store?: StoreAccess;
  /** For a staged file: a tracker is known by this certificate, and is waited for however long it is away. */
  tracker?: { authority: string | null };
}

export interface Probe {
  /** Null if nothing would show that it had changed. */
  version: string | null;
  bytes: number | null;
  isFolder: boolean;
}

interface Conditions {
  stallMs: number;
  /** The identities of folders that are never copied, so that shipping one above them does not copy the copy. */
  avoid: string[];
}

export interface ProbeOrder extends Conditions {
  kind: "probe";
  routes: Route[];
}

export interface FetchOrder extends Conditions, Probe {
  kind: "fetch";
  label: string;
  archive: "zip" | "tar" | null;
  sha256: string | null;
  needsDigest: boolean;
  /** What it may write before it must ask for more. */
  roomBytes: number;
}

export type Order = ProbeOrder | FetchOrder;
export type ResultOf<Given extends Order> = Given extends ProbeOrder ? Probe[] : Survey;

/** A fetcher's way back to the cache. */
export interface FetchLink {
  signal: AbortSignal;
  /** Resolves to what it may now write in all. */
  room(least: number, most: number): Promise<number>;
  /** Asked before each request, so that no credentials are kept. Null once every waiter's were refused. */
  route(lastWasRefused: boolean): Promise<Route | null>;
  /** Also its sign of life. */
  progress(receivedBytes?: number): void;
  retrying(reason: string): void;
}

export type ToFetcher = { order: Order; account: Account | null } | { answer: unknown };

export type FromFetcher =
  | { kind: "room"; least: number; most: number }
  | { kind: "route"; lastWasRefused: boolean }
  | { kind: "progress"; receivedBytes: number }
  | { kind: "retrying"; reason: string }
  | { kind: "done"; result: ResultOf<Order> }
  | { kind: "failed"; failure: Failure };
