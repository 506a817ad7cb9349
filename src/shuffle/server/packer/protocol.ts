// The messages between a worker's main thread and its packer thread.

import type { AttemptId } from "../../../model/ids.ts";

export interface PartitionRequest {
  maps: AttemptId[];
  partition: number;
  /** For a segment that is larger than this, only the index entry is sent. */
  upToBytes: number;
}

/** Asks for the next piece of the response to a `PartitionRequest`. */
export interface PackRequest extends PartitionRequest {
  folder: string;
  /** How much of the first map's entry and segment has been packed already. */
  skipBytes: number;
  /** The buffer to fill, in shared memory. The main thread must not touch it until the reply comes. */
  into: Uint8Array;
}

export interface PackResult {
  /** How much of the buffer was filled. */
  bytes: number;
  /** How many of the request's maps are completely packed. */
  mapsDone: number;
  /** How much of the next map's entry and segment is packed. */
  skipBytes: number;
  /** Whether the piece ends with the entry of a map whose output is gone or damaged. Nothing more may then be sent. */
  isCutShort: boolean;
}

export type PackerReply = { packed: PackResult } | { error: unknown };
