// The two files in which the local history keeps a job's attempts and logs. Only the job's own process writes them, and
// it only appends, so other processes can read them at any time. docs/internals/stored-data.md has the layout.

import type { AttemptId, JobId } from "../../model/ids.ts";
import type { AttemptInfo, CompletionStatus } from "../../protocol/api.ts";
import type { LogStream } from "../../protocol/messages.ts";

export const ATTEMPT_FILE_VERSION = 1;

export interface AttemptFilePaths {
  /** The attempt file, which has one `AttemptFileEntry` on each line, as JSON. */
  attempts: string;
  /** The log file, which has encrypted pieces of logs, one after another. */
  logs: string;
}

/** A part of one log, and the place of its ciphertext in the log file. */
export interface LogPieceEntry {
  kind: "log";
  attempt: AttemptId;
  stream: LogStream;
  offset: number;
  length: number;
  fileOffset: number;
  fileLength: number;
}

export type AttemptFileEntry =
  /** The first line. */
  | { kind: "header"; version: number; hasStdout: boolean }
  /** An attempt has started or changed. A later entry for the same attempt replaces an earlier one. */
  | { kind: "attempt"; attempt: AttemptInfo }
  | { kind: "event"; attempt: AttemptId; status: CompletionStatus }
  | LogPieceEntry
  /** The encrypted result of the job's plan, which a replay needs for the splits of a map. */
  | { kind: "plan"; encrypted: string }
  /** The last line. A file that lacks it was cut short, or its job is still running. */
  | { kind: "end" };

/** The associated data of a piece's encryption, so that a piece cannot be mistaken for another. */
export const logPieceLabel = ({
  attempt,
  stream,
  offset,
}: Pick<LogPieceEntry, "attempt" | "stream" | "offset">): string => `${attempt} ${stream} ${offset}`;

/** The associated data of a plan's encryption. */
export const planLabel = (job: JobId): string => `${job} plan`;
