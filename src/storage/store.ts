// One interface over every place where a job's data can live.

import type { AttemptId } from "../model/ids.ts";
import type { InputFile, UncommittedFile, WinningAttempt } from "../model/attempts/task-work.ts";
import type { BootIdentity } from "./boot-identity.ts";
import type { OutputInventory } from "./output-inventory.ts";
import type { ObjectCopier } from "./object-copier.ts";

export const MAX_CONCURRENT_STORE_REQUESTS = 16;

export type StoreEntry = (({ kind: "file" } & InputFile) | { kind: "folder" | "other"; path: string }) &
  FileAttributes;

/** What a listing shows, as far as the store has such things. */
export interface FileAttributes {
  modifiedMs: number;
  mode?: number;
  /** On this machine's disks these two are numbers. */
  owner?: string;
  group?: string;
  replication?: number;
  blockBytes?: number;
}

/** A store that learns more than names from a listing says so, which saves a request for each. */
export interface ListedChild {
  name: string;
  entry?: StoreEntry;
}

/** Bytes that can be read again, so that a write which fails can be repeated. */
export interface FileContent extends Pick<RangeReader, "read"> {
  size: number;
}

export interface BlockLocation {
  start: number;
  length: number;
  hosts: string[];
}

/** Each path is a whole location, with the store's root. */
export interface Store {
  /** Null when nothing is there. */
  stat(path: string): Promise<StoreEntry | null>;
  /** In no order. */
  list(folder: string): Promise<ListedChild[]>;
  open(file: InputFile): Promise<RangeReader>;
  /** Which hosts have which parts of a file on their own disks. */
  getBlockLocations?(file: InputFile): Promise<BlockLocation[]>;
  /** A handle only: nothing happens until it is acquired. For a rerun, `owner` is the first of its earlier jobs. */
  claim(output: string, nonce: string, owner?: string): OutputClaim;
  /** The folder must exist, on a store that has real folders. */
  inventory(output: string): Promise<OutputInventory>;
  /** The file appears whole, in place of any that was there, and with any folders that it needs. `tag` is for S3's and HDFS's records. */
  put(path: string, content: FileContent, tag?: string): Promise<void>;
  /** Makes the file if it is missing. It loses nothing that another writer adds meanwhile. S3 and HDFS have this. */
  append?(path: string, content: FileContent): Promise<void>;
  /** With those above it. One that is there already is no error. */
  makeFolder(path: string): Promise<void>;
  /** A file, or a folder with all that is in it. One that is not there is no error. */
  remove(path: string): Promise<void>;
  /** Removes a folder, in one step and only if it is empty. */
  removeIfEmpty(folder: string): Promise<void>;
  /** Nothing may be at `to`, and its folder must exist. On S3 this copies. */
  rename(from: string, to: string): Promise<void>;
  /** S3 alone has these. */
  readonly objectCopier?: ObjectCopier;
  /** The NameNode's `fs.trash.interval`, which is 0 if it keeps no trash. */
  getTrashIntervalMinutes?(): Promise<number>;
  /** HDFS alone has these. */
  setAttributes?(path: string, attributes: Partial<Omit<FileAttributes, "blockBytes">>): Promise<void>;
  /** Drops its connections. */
  close?(): void;
}

/** All that matching a glob needs. */
export type StoreLister = Pick<Store, "stat" | "list">;

export interface RangeReader {
  /** Returns the number of bytes read, which is 0 only at the end of the file. */
  read(into: Uint8Array, position: number): Promise<number>;
  /** Fails if the file is not, or no longer, the version that was planned. */
  checkUnchanged(): Promise<void>;
  close(): Promise<void>;
}

export interface ClaimOptions {
  /** An earlier job's output may be there, unless it holds one of the paths in `keep`. */
  overwrite: boolean;
  /** The job is a rerun, which adds to the files of `earlierJobs`. */
  completes?: boolean;
  earlierJobs?: string[];
  /** For a rerun, which may not replace the output of a job that was submitted later than this. */
  firstSubmittedMs?: number;
  protectedPaths: string[];
  /** For a job that ends with this run of its machine. After a restart, the next job aborts it. */
  boot?: BootIdentity;
}

export interface CommitOptions {
  successMarker: boolean;
  /** False for an array with failed indexes, whose files then wait for a rerun. */
  isWhole?: boolean;
}

export interface CommitRequest extends CommitOptions {
  winners: WinningAttempt[];
}

/** Where an attempt's files wait until they are sent, if the store is no disk. */
export interface SpoolOptions {
  directory: string;
  onProgress(): void;
}

/** A job's exclusive hold on its output. Each method can be run again from any point. */
export interface OutputClaim {
  acquire(claimOptions: ClaimOptions): Promise<void>;
  begin(attempt: AttemptId, spool: SpoolOptions): Promise<PendingOutput>;
  /** Makes the winners' files the output, and gives up the claim. */
  publish(winners: WinningAttempt[], options: CommitOptions): Promise<void>;
  /**
   * Removes all that the job wrote, and puts back what it had begun to replace. A commit that is complete is left as
   * it is, and if that is `commit`, this resolves to true. A store that cannot put things back completes the commit.
   */
  discard(commit?: CommitRequest | null): Promise<boolean>;
}

/** What one attempt writes. None of it is visible until it is published. */
export interface PendingOutput {
  /** Where the attempt's program may write files of its own. */
  directory: string;
  /** The name may have folders in it. */
  create(name: string): ByteWriter;
  /** Makes every file durable, and lists them. */
  seal(): Promise<UncommittedFile[]>;
  drop(): Promise<void>;
}

export interface ByteWriter {
  /** The caller may reuse the bytes once this settles. */
  write(bytes: Uint8Array): Promise<void> | void;
  finish(): Promise<void>;
  /** Frees what it holds, finished or not. */
  close(): Promise<void>;
}
