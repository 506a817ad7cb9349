// The link is a worker's one connection to its tracker. The worker's messages are in schemas/worker-link.ts.
// Joining takes two rounds:
//
//     worker   hello        the worker's identity, address and public key
//     tracker  credentials  a certificate for that key
//     worker   ready        sent once the worker listens; lists what it still has of its jobs
//     tracker  welcome      sent once the tracker has reached that address; otherwise `refused`

import type { Failure } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import type { InlineLogs } from "./log-batch.ts";
import type { DatabasePosition } from "../model/database-position.ts";
import type { WorkerCommand, AttemptReport } from "./messages.ts";

export const LINK_VERSION = 3;
export const HEARTBEAT_INTERVAL_MS = 1000;
/** The limit is large enough for the plan or the commit of the largest job. */
export const MAX_LINK_MESSAGE_BYTES = 256 * 1024 * 1024;
/** A log up to this size travels with its attempt's end. */
export const MAX_INLINE_LOG_BYTES = 64 * 1024;
/** How long a worker that is stopped may take to end its attempts and hand their logs over. */
export const MAX_LOG_HANDOVER_MS = 20_000;

export type CacheHint = [hint: string, bytes: number];

export interface ReportWithLogs {
  report: AttemptReport;
  logContents?: InlineLogs;
}

export interface CredentialsMessage {
  kind: "credentials";
  /** Null if the cluster does not use TLS. */
  tls: { certificate: string; authority: string } | null;
  /** The token that the tracker presents when it reads the worker's logs. */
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
