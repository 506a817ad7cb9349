// What a claim on S3 or HDFS needs of its store.

import type { PendingFile } from "../../model/work.ts";
import type { Content } from "../store.ts";

export const REQUESTS_AT_ONCE = 16;

/** Where a claim keeps things. */
export interface ClaimPlaces {
  output: string;
  nonce: string;
  /** Each is in the one before it. */
  claims: string;
  own: string;
  pending: string;
  /** There while the job may write. */
  permit: string;
}

/** What differs between stores. Each method can be run again. */
export interface PendingFiles {
  /** Null if it is not there. */
  readNote(path: string): Promise<string | null>;
  /** It makes no folder, unless it is the claim's first. */
  writeNote(path: string, text: string, isFirst?: boolean): Promise<void>;
  /** Writes the note unless there is one, at one stroke. */
  lock(path: string, text: string): Promise<void>;
  /** Resolves to a ticket. It fails, and leaves nothing, without the permit. */
  send(label: string, name: string, content: Content): Promise<string>;
  isWhole(file: PendingFile): Promise<boolean>;
  /** In place of whatever has its name. Resolves to false if it is no longer pending. */
  publish(file: PendingFile): Promise<boolean>;
  isPublished(file: PendingFile): Promise<boolean>;
  /** Removes a file of an earlier output. */
  retire(name: string): Promise<void>;
  /** Removes the permit, and then all that is pending. Those with these labels are known to be published. */
  withdraw(isPublished?: (label: string) => boolean): Promise<void>;
  removeIfEmpty(folder: string): Promise<void>;
}
