import type { AttemptId } from "../../../model/ids.ts";

export interface PartitionRequest {
  maps: AttemptId[];
  partition: number;
  /** Of a larger segment, only the entry is sent. */
  upToBytes: number;
}

/** Asks for the next piece of an answer. */
export interface PackRequest extends PartitionRequest {
  folder: string;
  /** How much of the first map's entry and segment has been packed already. */
  skipBytes: number;
  /** In shared memory. */
  into: Uint8Array;
}

export interface PackResult {
  bytes: number;
  /** Where the next piece starts. */
  mapsDone: number;
  skipBytes: number;
  /** It ends with an entry for a map whose output is gone, which ends the answer. */
  isCutShort: boolean;
}

export type PackerReply = { packed: PackResult } | { error: unknown };
