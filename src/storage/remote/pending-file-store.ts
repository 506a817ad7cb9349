// What a claim on S3 or HDFS needs of its store.

import type { AttemptId } from "../../model/ids.ts";
import { joinLocation } from "../../model/files/locations.ts";
import type { UncommittedFile } from "../../model/attempts/task-work.ts";
import { CLAIMS_FOLDER } from "../output-layout.ts";
import type { FileContent } from "../store.ts";

/** Where a claim keeps things. */
export interface ClaimPaths {
  output: string;
  nonce: string;
  /** The nonce of the job itself, or for a rerun that of the first job. */
  owner: string;
  /** Each is in the one before it. */
  claimsFolder: string;
  jobFolder: string;
  pendingFolder: string;
  /** There while the job may write. */
  permit: string;
  lock: string;
  commit: string;
}

export function claimPathsOf(output: string, nonce: string, owner = nonce): ClaimPaths {
  const claimsFolder = joinLocation(output, CLAIMS_FOLDER);
  const jobFolder = joinLocation(claimsFolder, nonce);
  const pendingFolder = joinLocation(jobFolder, "pending");
  const controlFiles = {
    permit: joinLocation(pendingFolder, "permit"),
    lock: joinLocation(claimsFolder, "claim.json"),
    commit: joinLocation(jobFolder, "commit.json"),
  };
  return { output, nonce, owner, claimsFolder, jobFolder, pendingFolder, ...controlFiles };
}

export const pendingLabelOf = (attempt: AttemptId, fileIndex: number): string => `${attempt}.${fileIndex}`;

export interface RemotePendingFile extends UncommittedFile {
  /** Its name among the claim's pending files. */
  label?: string;
  /** The nonce of the job that sent it, if that may be another than the claim's. */
  job?: string;
  /** A marker's tag, kept because the marker may have to be sent to S3 again. */
  tag?: string;
}

/** A file of an earlier output. A note that the first release wrote has no version. */
export interface ReplacedFile {
  name: string;
  version: string | undefined;
}

/** What differs between stores. Each method can be run again. */
export interface PendingFileStore {
  /** Null if it is not there. */
  readControlFile(path: string): Promise<string | null>;
  /** It makes no folder, unless it is the claim's first. */
  writeControlFile(path: string, text: string, isFirst?: boolean): Promise<void>;
  /** Writes the note unless there is one, at one stroke. */
  writeIfAbsent(path: string, text: string): Promise<void>;
  /** The tag that a file was sent with. Null if it has none, or is not there. */
  readTag(path: string): Promise<string | null>;
  /** Resolves to a ticket. It fails, and leaves nothing, without the permit. */
  upload(label: string, name: string, content: FileContent, tag: string): Promise<string>;
  isIntact(file: RemotePendingFile): Promise<boolean>;
  /** In place of whatever has its name. Resolves to false if it is no longer pending. */
  publish(file: RemotePendingFile): Promise<boolean>;
  isPublished(file: RemotePendingFile): Promise<boolean>;
  /** Removes those of these files that are published. */
  unpublish(files: RemotePendingFile[]): Promise<void>;
  /** Removes those that still have their versions. */
  removeReplaced(files: ReplacedFile[]): Promise<void>;
  /** Resolves once no removal that any step of this job began can still take effect. */
  awaitStaleRemovals(): Promise<void>;
  /** Lets a pending file outlive the claim. From then on it is found as `asWithheld` says. */
  withhold(file: RemotePendingFile): Promise<void>;
  asWithheld(file: RemotePendingFile): RemotePendingFile;
  /** Removes a withheld file. */
  removeWithheld(file: RemotePendingFile): Promise<void>;
  /** Removes the permit, and then all that is pending. Those with these labels are known to be published. */
  revokeAndRemovePending(isPublished?: (label: string) => boolean): Promise<void>;
}

/** Null if it is not there. On HDFS, a step that died as it wrote a note may have left part of one. */
export async function readJsonControlFile<Parsed>(
  files: Pick<PendingFileStore, "readControlFile">,
  path: string,
): Promise<Parsed | null> {
  const text = await files.readControlFile(path);
  try {
    return JSON.parse(text ?? "null") as Parsed | null;
  } catch {
    return null;
  }
}
