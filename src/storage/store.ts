// One interface over every place where a job's data can live.

import type { AttemptId } from "../model/ids.ts";
import type { InputFile, UncommittedFile, WinningAttempt } from "../model/attempts/task-work.ts";
import type { BootIdentity } from "./boot-identity.ts";
import type { OutputInventory } from "./output-inventory.ts";
import type { ObjectCopier } from "./object-copier.ts";

export const MAX_CONCURRENT_STORE_REQUESTS = 16;

export type StoreEntry = (({ kind: "file" } & InputFile) | { kind: "folder" | "other"; path: string }) &
  FileAttributes;

/** The attributes that a listing shows. A store leaves out those that it does not keep. */
export interface FileAttributes {
  modifiedMs: number;
  mode?: number;
  /** On a file system, the owner and the group are numeric ids. */
  owner?: string;
  group?: string;
  replication?: number;
  blockBytes?: number;
}

/** One name in a folder. A store whose listings have attributes includes the entry, which saves a `stat`. */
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

/** A file system, an S3 bucket or an HDFS cluster. Each path is a whole location, including the store's root. */
export interface Store {
  /** Resolves to null if nothing is at the path. */
  stat(path: string): Promise<StoreEntry | null>;
  /** Lists a folder's children, in no particular order. */
  list(folder: string): Promise<ListedChild[]>;
  open(file: InputFile): Promise<RangeReader>;
  /** Says which hosts have which parts of a file on their own disks. */
  getBlockLocations?(file: InputFile): Promise<BlockLocation[]>;
  /** Returns a handle, and does nothing until `acquire` is called. For a rerun, `owner` is the first job's nonce. */
  claim(output: string, nonce: string, owner?: string): OutputClaim;
  /** Compares an output folder with its record. On a store that has real folders, the folder must exist. */
  inventory(output: string): Promise<OutputInventory>;
  /** Creates or replaces a file atomically, with any missing folders. S3 and HDFS store `tag` as the output record. */
  put(path: string, content: FileContent, tag?: string): Promise<void>;
  /** Appends to a file or creates it, and loses nothing that another writer adds. Only S3 and HDFS have this. */
  append?(path: string, content: FileContent): Promise<void>;
  /** Makes a folder and its parents, as `mkdir -p` does. */
  makeFolder(path: string): Promise<void>;
  /** Removes a file or a whole folder, as `rm -rf` does. */
  remove(path: string): Promise<void>;
  /** Removes a folder atomically, and only if it is empty. */
  removeIfEmpty(folder: string): Promise<void>;
  /** Renames a file or a folder. Nothing may be at `to`, and its folder must exist. On S3, a rename copies. */
  rename(from: string, to: string): Promise<void>;
  /** Only an object store has a copier. */
  readonly objectCopier?: ObjectCopier;
  /** The NameNode's `fs.trash.interval`, which is 0 if it keeps no trash. */
  getTrashIntervalMinutes?(): Promise<number>;
  /** Only HDFS can set attributes. */
  setAttributes?(path: string, attributes: Partial<Omit<FileAttributes, "blockBytes">>): Promise<void>;
  /** Closes the store's connections. */
  close?(): void;
}

/** The operations that matching a glob needs. */
export type StoreLister = Pick<Store, "stat" | "list">;

export interface RangeReader {
  /** Returns the number of bytes read, which is 0 only at the end of the file. */
  read(into: Uint8Array, position: number): Promise<number>;
  /** Fails if the file is not, or no longer, the version that was planned. */
  checkUnchanged(): Promise<void>;
  close(): Promise<void>;
}

export interface ClaimOptions {
  /** The job may replace an earlier job's output. */
  overwrite: boolean;
  /** The job is a rerun, which adds to the files of `earlierJobs`. */
  completes?: boolean;
  /** The nonces of the job that is being rerun and of its earlier reruns, oldest first. */
  earlierJobs?: string[];
  /** A rerun may not replace the output of a job that was submitted after this time. */
  firstSubmittedMs?: number;
  /** The job's inputs. An output that holds one of them is never replaced. */
  protectedPaths: string[];
  /** Set for a job that cannot outlive a restart of its machine. After a restart, the next job aborts its claim. */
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

/** Where an attempt's files wait until they are uploaded to a remote store. */
export interface SpoolOptions {
  directory: string;
  onProgress(): void;
}

/**
 * A job's exclusive hold on its output. Each method is idempotent, and resumes the work of a call that was cut short.
 */
export interface OutputClaim {
  acquire(claimOptions: ClaimOptions): Promise<void>;
  /** Whether the job has acquired the claim, and the claim has been neither given up nor removed. */
  isHeld(): Promise<boolean>;
  begin(attempt: AttemptId, spool: SpoolOptions): Promise<PendingOutput>;
  /** Makes the winners' files the output, and gives up the claim. */
  publish(winners: WinningAttempt[], options: CommitOptions): Promise<void>;
  /**
   * Aborts the job: removes what it wrote, and restores what it had begun to replace. A store that cannot restore
   * files completes the commit instead. A complete commit is left as it is. Resolves to whether `commit` is complete.
   */
  discard(commit?: CommitRequest | null): Promise<boolean>;
}

/** What one attempt writes. None of it is visible until it is published. */
export interface PendingOutput {
  /** Where the attempt's program may write files of its own. */
  directory: string;
  /** Creates a file. Its name may contain folders. */
  create(name: string): ByteWriter;
  /** Makes every file durable, and lists them. */
  seal(): Promise<UncommittedFile[]>;
  /** Removes the files of an attempt that has failed. */
  drop(): Promise<void>;
}

export interface ByteWriter {
  /** The caller may reuse the bytes once this settles. */
  write(bytes: Uint8Array): Promise<void> | void;
  finish(): Promise<void>;
  /** Frees the writer's resources, whether or not `finish` was called. */
  close(): Promise<void>;
}
