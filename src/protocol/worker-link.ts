// What passes over a worker's one connection to its tracker. Joining takes two rounds:
//
//     worker   hello        who it is, where it listens, and a public key
//     tracker  credentials  a certificate for that key
//     worker   ready        it is serving, and this is what it holds
//     tracker  welcome      once it has reached the worker at that address; or refused

import type { CacheStats } from "../model/files/cache-stats.ts";
import type { Failure } from "../model/errors.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import type { InlineLogs } from "./log-batch.ts";
import type { DatabasePosition } from "../model/database-position.ts";
import type { Resources } from "../model/spec.ts";
import type { LogStream, WorkerCommand, AttemptReport } from "./messages.ts";

export const LINK_VERSION = 3;
export const HEARTBEAT_INTERVAL_MS = 1000;
/** A plan or a commit of the largest job fits. */
export const MAX_LINK_MESSAGE_BYTES = 256 * 1024 * 1024;
/** A log up to this size travels with its attempt's end. */
export const MAX_INLINE_LOG_BYTES = 64 * 1024;
/** How long a worker that is stopped may take to end its attempts and hand their logs over. */
export const MAX_LOG_HANDOVER_MS = 20_000;

export interface HelloMessage {
  kind: "hello";
  version: number;
  name: string;
  /** A secret that lasts as long as the worker's folder. It tells a restart from another worker of the same name. */
  identity: string;
  /** A secret that lasts as long as the worker's process. It opens the files of the attempts that it runs. */
  session: string;
  url: string;
  host: string;
  capacity: Resources;
  rack: string | null;
  publicKey: string;
  /** The latest position that a tracker has told this worker's folder of. */
  lastSeenPosition?: DatabasePosition;
}

export interface WorkerInventory {
  /** Those that run, and those whose end the tracker has not acknowledged. */
  attempts: AttemptId[];
  jobs: JobId[];
}

export interface WorkerHealth {
  /** Why it can take no work, if it cannot. */
  unhealthyReason: string | null;
  cache: CacheStats;
}

export type CacheHint = [hint: string, bytes: number];

export interface ReadyMessage extends WorkerInventory, WorkerHealth {
  kind: "ready";
  hints: CacheHint[];
}

export interface ReportWithLogs {
  report: AttemptReport;
  logContents?: InlineLogs;
}

export type WorkerToTrackerMessage =
  | HelloMessage
  | ReadyMessage
  | ({ kind: "report" } & ReportWithLogs)
  | ({ kind: "heartbeat" } & WorkerHealth)
  /** Large files that its cache has gained, or with 0 bytes lost. */
  | { kind: "cacheHints"; hints: CacheHint[] }
  /** Logs that an earlier process left in its folder. The tracker acknowledges them as it does an attempt's end. */
  | { kind: "orphanedLogs"; attempt: AttemptId; sizes: Record<LogStream, number> }
  /** It is shutting down, and kills its attempts. It still reports their ends and serves their logs. */
  | { kind: "stopping" }
  /** It has shut down, so there is no point in waiting for it. */
  | { kind: "leave" };

export interface CredentialsMessage {
  kind: "credentials";
  /** Null when the cluster does without TLS. */
  tls: { certificate: string; authority: string } | null;
  /** What the tracker shows when it reads the worker's logs. */
  trackerToken: string;
}

export type TrackerMessageBody =
  | CredentialsMessage
  | { kind: "welcome" | "heartbeat"; keepLogsMs: number }
  | { kind: "refused"; failure: Failure }
  | { kind: "command"; command: WorkerCommand }
  /** The attempt's end is stored. Logs that may not be removed stay on the worker, where the tracker can read them. */
  | { kind: "acknowledged"; attempt: AttemptId; mayRemoveLogs: boolean };

/** Each start of a tracker takes a higher epoch, and a worker never goes back to a lower one. */
export type TrackerToWorkerMessage = TrackerMessageBody & { epoch: number; position?: DatabasePosition };
