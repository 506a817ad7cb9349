// How logs travel between workers, the tracker and clients.

import type { LogReadResult } from "./api.ts";
import type { Failure } from "../model/errors.ts";
import type { LogStream } from "./messages.ts";

/** Stdout is first, because it is a result and so has the first claim on a quota. */
export const LOG_STREAMS = ["stdout", "stderr"] as const satisfies LogStream[];

/** The small logs of an ended attempt, each whole and in base64. The tracker fetches larger logs from the worker. */
export type InlineLogs = Partial<Record<LogStream, string>>;

type HeaderEntry = { offset: number; length: number } | { failure: Failure };

/**
 * Encodes the reply to a request for many ranges: one line of JSON that lists the ranges, and then all of their
 * bytes.
 */
export function encodeLogBatch(results: LogReadResult[]): Buffer {
  const entries = results.map((result): HeaderEntry =>
    "failure" in result ? result : { offset: result.offset, length: result.bytes.length },
  );
  const contents = results.flatMap((result) => ("failure" in result ? [] : [result.bytes]));
  return Buffer.concat([Buffer.from(`${JSON.stringify(entries)}\n`), ...contents]);
}

export function decodeLogBatch(body: Buffer): LogReadResult[] {
  let position = body.indexOf("\n") + 1;
  const entries = JSON.parse(body.toString("utf8", 0, position)) as HeaderEntry[];
  return entries.map((entry) => {
    if ("failure" in entry) return entry;
    const bytes = body.subarray(position, position + entry.length);
    position += entry.length;
    return { offset: entry.offset, bytes };
  });
}
