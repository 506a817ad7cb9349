// The operations that a remote store provides for the commit protocol. A pending file is one that an attempt has
// uploaded and no reader can see yet. A control file is a small file in the claim, such as the lock or the permit.

import type { AttemptId } from "../../model/ids.ts";
import { joinLocation } from "../../model/files/locations.ts";
import type { UncommittedFile } from "../../model/attempts/task-work.ts";
import { CLAIMS_FOLDER } from "../output-layout.ts";
import type { FileContent } from "../store.ts";

/** The locations of a claim's folders and control files. */
export interface ClaimPaths {
  output: string;
  nonce: string;
  /** The nonce of the job itself, or for a rerun that of the first job. */
  owner: string;
  /** The output's `_temporary`, which holds `jobFolder`, which holds `pendingFolder`. */
  claimsFolder: string;
  jobFolder: string;
  pendingFolder: string;
  /** A control file that exists while the job may write. */
  permit: string;
  /** The control file that names the job that holds the output. */
  lock: string;
  /** The control file that holds the commit's manifest, or says that the job was aborted. */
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
  /** The file's name among the claim's pending files. */
  label?: string;
  /** The nonce of the job that uploaded the file, which for a withheld file is not the claim's job. */
  job?: string;
  /** A marker's tag, kept because the marker may have to be sent to S3 again. */
  tag?: string;
}

/** A file of an earlier output. A manifest of release 0.1.0 has no versions. */
export interface ReplacedFile {
  name: string;
  version: string | undefined;
}

/** The part of the commit protocol that differs between stores. Each method is idempotent. */
export interface PendingFileStore {
  /** Resolves to null if the file is missing. */
  readControlFile(path: string): Promise<string | null>;
  /**
   * Writes one of a claim's control files. Only the claim's first control file may create folders, so that a later
   * one cannot revive a removed claim.
   */
  writeControlFile(path: string, text: string, isFirst?: boolean): Promise<void>;
  /** Creates a control file atomically, unless it exists. */
  writeIfAbsent(path: string, text: string): Promise<void>;
  /** Resolves to the tag that a file was uploaded with, or to null if the tag or the file is missing. */
  readTag(path: string): Promise<string | null>;
  /** Adds a pending file, and resolves to its ticket. Without the permit, the upload fails and leaves nothing. */
  upload(label: string, name: string, content: FileContent, tag: string): Promise<string>;
  /** Whether the file is still pending, and is as it was uploaded. */
  isIntact(file: RemotePendingFile): Promise<boolean>;
  /** Makes a file visible, in place of whatever has its name. Resolves to false if the file is no longer pending. */
  publish(file: RemotePendingFile): Promise<boolean>;
  isPublished(file: RemotePendingFile): Promise<boolean>;
  /** Removes each of the files from the output, if it has been published. */
  unpublish(files: RemotePendingFile[]): Promise<void>;
  /** Removes the files of an earlier output, except any whose version has changed. */
  removeReplaced(files: ReplacedFile[]): Promise<void>;
  /** Resolves once no removal that any attempt of this job began can still take effect. */
  awaitStaleRemovals(): Promise<void>;
  /** Keeps a pending file hidden beyond the end of the claim, so that a rerun can publish it. */
  withhold(file: RemotePendingFile): Promise<void>;
  /** Returns the description by which a file is found once it is withheld. */
  asWithheld(file: RemotePendingFile): RemotePendingFile;
  removeWithheld(file: RemotePendingFile): Promise<void>;
  /** Removes the permit, and then every pending file. `isPublished` saves requests for files known to be published. */
  revokeAndRemovePending(isPublished?: (label: string) => boolean): Promise<void>;
}

/** Resolves to null if the file is missing or cut short. On HDFS, an attempt that dies may leave part of a file. */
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
