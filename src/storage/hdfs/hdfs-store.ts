import { randomUUID } from "node:crypto";
import type { HdfsAccess } from "../../model/store-access.ts";
import { hasErrorCode, HowdahError } from "../../model/errors.ts";
import { joinLocation, parentLocation, pathInStore } from "../../model/files/locations.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import { contentFromBytes, inputChangedError } from "../file-content.ts";
import type { OutputInventory } from "../output-inventory.ts";
import { claimPathsOf } from "../remote/pending-file-store.ts";
import { ResumableRangeReader } from "../remote/resumable-range-reader.ts";
import { RemoteClaim } from "../remote/remote-claim.ts";
import { readRemoteInventory } from "../remote/remote-record.ts";
import { TransientStoreError, DEFAULT_STORE_RETRY_POLICY, type StoreRetryPolicy } from "../remote/retries.ts";
import type {
  BlockLocation,
  ListedChild,
  OutputClaim,
  FileContent,
  FileAttributes,
  StoreEntry,
  RangeReader,
  Store,
} from "../store.ts";
import { HdfsPendingFiles } from "./hdfs-pending-files.ts";
import { writeTagAttribute } from "./tag-attributes.ts";
import { WebHdfsClient } from "./web-hdfs-client.ts";

interface FileStatus {
  type: "FILE" | "DIRECTORY" | "SYMLINK";
  pathSuffix: string;
  length: number;
  modificationTime: number;
  fileId?: number;
  permission: string;
  owner: string;
  group: string;
  replication: number;
  blockSize: number;
}

type ListStatusResponse = { FileStatuses: { FileStatus: FileStatus[] } };
type ListStatusBatchResponse = {
  DirectoryListing: { partialListing: ListStatusResponse; remainingEntries: number };
};
type BlockLocationsResponse = {
  BlockLocations: { BlockLocation: { offset: number; length: number; hosts: string[] }[] };
};
type LocatedBlocksResponse = {
  LocatedBlocks: {
    locatedBlocks: { startOffset: number; block: { numBytes: number }; locations: { hostName: string }[] }[];
  } | null;
};

const NOT_FOUND_EXCEPTIONS = /^(FileNotFound|ParentNotDirectory)Exception$/;
/** How an older NameNode refuses an operation that it does not know. */
const UNKNOWN_OPERATION_EXCEPTIONS = /^(IllegalArgument|UnsupportedOperation|QueryParam)Exception$/;

export class HdfsStore implements Store {
  readonly #root: string;
  readonly #hdfs: WebHdfsClient;

  constructor(root: string, access: HdfsAccess, retryPolicy: Partial<StoreRetryPolicy>) {
    this.#root = root;
    this.#hdfs = new WebHdfsClient(access, { ...DEFAULT_STORE_RETRY_POLICY, ...retryPolicy });
  }

  async stat(path: string): Promise<StoreEntry | null> {
    try {
      const response = await this.#hdfs.requestJson<{ FileStatus: FileStatus }>(path, {
        method: "GET",
        op: "GETFILESTATUS",
        expected: NOT_FOUND_EXCEPTIONS,
      });
      return response && toStoreEntry(path, response.FileStatus);
    } catch (error) {
      // HDFS reports a path that leads through a file as a lack of permission.
      if (hasErrorCode(error, "PERMISSION_DENIED") && error.message.includes("is not a directory")) return null;
      throw error;
    }
  }

  async list(folder: string): Promise<ListedChild[]> {
    const statuses: FileStatus[] = [];
    for (let remaining = 1; remaining > 0;) {
      const parameters = { startAfter: statuses.at(-1)?.pathSuffix };
      const expected = new RegExp(`${NOT_FOUND_EXCEPTIONS.source}|${UNKNOWN_OPERATION_EXCEPTIONS.source}`);
      const page = await this.#hdfs.requestJson<ListStatusBatchResponse>(folder, {
        method: "GET",
        op: "LISTSTATUS_BATCH",
        parameters,
        expected,
      });
      // An older NameNode cannot list in batches, and lists the whole folder at once.
      const listing =
        page?.DirectoryListing.partialListing ??
        (await this.#hdfs.requestJson<ListStatusResponse>(folder, {
          method: "GET",
          op: "LISTSTATUS",
          expected: NOT_FOUND_EXCEPTIONS,
        }));
      if (!page) statuses.length = 0;
      for (const status of listing?.FileStatuses.FileStatus ?? []) statuses.push(status);
      remaining = page?.DirectoryListing.remainingEntries ?? 0;
    }
    return statuses.map((status) => ({
      name: status.pathSuffix,
      entry: toStoreEntry(joinLocation(folder, status.pathSuffix), status),
    }));
  }

  /** Opens a file for reading. WebHDFS cannot read a given version, so the reader checks that the file is unchanged. */
  async open(file: InputFile): Promise<RangeReader> {
    const excludedDataNodes = new Set<string>();
    let hasRequested = false;
    const checkUnchanged = async () => {
      const entry = await this.stat(file.path);
      if (entry?.kind !== "file" || entry.version !== file.version) throw inputChangedError(file);
    };
    const openRange = async (start: number, length: number) => {
      // Without this check, a file that has shrunk would look like a response that is cut short on every retry.
      if (hasRequested) await checkUnchanged();
      hasRequested = true;
      const body = await this.#hdfs.read(file.path, start, length, excludedDataNodes);
      if (body) return body;
      throw new TransientStoreError("it is gone", inputChangedError(file));
    };
    return new ResumableRangeReader(file, { openRange, checkUnchanged }, this.#hdfs.retryPolicy);
  }

  async getBlockLocations({ path, size }: InputFile): Promise<BlockLocation[]> {
    const request = {
      method: "GET",
      parameters: { offset: 0, length: size },
      expected: UNKNOWN_OPERATION_EXCEPTIONS,
    } as const;
    const response = await this.#hdfs.requestJson<BlockLocationsResponse>(path, {
      ...request,
      op: "GETFILEBLOCKLOCATIONS",
    });
    if (response)
      return response.BlockLocations.BlockLocation.map(({ offset, length, hosts }) => ({
        start: offset,
        length,
        hosts,
      }));
    const legacyResponse = await this.#hdfs.requestJson<LocatedBlocksResponse>(path, {
      ...request,
      op: "GET_BLOCK_LOCATIONS",
    });
    return (legacyResponse?.LocatedBlocks?.locatedBlocks ?? []).map(({ startOffset, block, locations }) => ({
      start: startOffset,
      length: block.numBytes,
      hosts: locations.map(({ hostName }) => hostName),
    }));
  }

  claim(output: string, nonce: string, owner?: string): OutputClaim {
    const paths = claimPathsOf(output, nonce, owner);
    return new RemoteClaim(this, new HdfsPendingFiles(this.#hdfs, this, paths), paths);
  }

  inventory(output: string): Promise<OutputInventory> {
    return readRemoteInventory(this, new HdfsPendingFiles(this.#hdfs, this, claimPathsOf(output, "")), output);
  }

  /**
   * Uploads under a hidden name and then renames, so that an interrupted upload leaves no partial file for jobs to
   * read.
   */
  async put(path: string, content: FileContent, tag?: string): Promise<void> {
    const temporaryPath = joinLocation(parentLocation(path), `.howdah-${randomUUID()}`);
    try {
      await this.#hdfs.write(temporaryPath, content, true);
      if (tag) await writeTagAttribute(this.#hdfs, temporaryPath, tag);
      const parameters = { destination: pathInStore(path), renameoptions: "OVERWRITE" };
      const response = await this.#hdfs.requestJson<{ boolean?: boolean }>(temporaryPath, {
        method: "PUT",
        op: "RENAME",
        parameters,
        expected: NOT_FOUND_EXCEPTIONS,
      });
      // HttpFS ignores `renameoptions`, and will not replace a file.
      if (response?.boolean === false && (await this.stat(temporaryPath))) {
        await this.remove(path);
        await this.rename(temporaryPath, path);
      }
      if ((await this.stat(path))?.kind !== "file") throw renameFailedError(temporaryPath, path);
    } catch (error) {
      // The clean-up is best effort: the upload's error is the one to report.
      if (!hasErrorCode(error, "STORE_UNAVAILABLE")) await this.remove(temporaryPath).catch(() => {});
      throw error;
    }
  }

  async append(path: string, content: FileContent): Promise<void> {
    if (!(await this.stat(path))) await this.#createEmpty(path);
    await this.#hdfs.append(path, content);
  }

  /** Creates an empty file, unless another writer has created one meanwhile: a plain rename replaces nothing. */
  async #createEmpty(path: string): Promise<void> {
    const temporaryPath = joinLocation(parentLocation(path), `.howdah-${randomUUID()}`);
    await this.#hdfs.write(temporaryPath, contentFromBytes(""), true);
    if (!(await this.tryToRename(temporaryPath, path))) await this.remove(temporaryPath);
  }

  async getTrashIntervalMinutes(): Promise<number> {
    const response = await this.#hdfs.requestJson<{ FsServerDefaults?: { trashInterval?: number } }>(
      `${this.#root}/`,
      {
        method: "GET",
        op: "GETSERVERDEFAULTS",
        expected: UNKNOWN_OPERATION_EXCEPTIONS,
      },
    );
    return response?.FsServerDefaults?.trashInterval ?? 0;
  }

  async makeFolder(path: string): Promise<void> {
    await this.#hdfs.requestJson(path, { method: "PUT", op: "MKDIRS" });
  }

  async remove(path: string): Promise<void> {
    await this.#hdfs.requestJson(path, {
      method: "DELETE",
      op: "DELETE",
      parameters: { recursive: true },
      expected: NOT_FOUND_EXCEPTIONS,
    });
  }

  async removeIfEmpty(folder: string): Promise<void> {
    if ((await this.stat(folder))?.kind !== "folder") return;
    const expected = /^(PathIsNotEmptyDirectory|FileNotFound|IO)Exception$/;
    await this.#hdfs.requestJson(folder, {
      method: "DELETE",
      op: "DELETE",
      parameters: { recursive: false },
      expected,
    });
  }

  async rename(from: string, to: string): Promise<void> {
    if (await this.tryToRename(from, to)) return;
    // A rename that succeeded is refused too, if its response was lost and it was retried.
    if ((await this.stat(from)) || !(await this.stat(to))) throw renameFailedError(from, to);
  }

  /** Resolves to false if `from` is missing, `to` is a file, or the folder of `to` is missing. */
  async tryToRename(from: string, to: string): Promise<boolean> {
    const parameters = { destination: pathInStore(to) };
    const response = await this.#hdfs.requestJson<{ boolean: boolean }>(from, {
      method: "PUT",
      op: "RENAME",
      parameters,
      expected: NOT_FOUND_EXCEPTIONS,
    });
    return response?.boolean ?? false;
  }

  async setAttributes(
    path: string,
    { mode, owner, group, replication, modifiedMs }: Partial<FileAttributes>,
  ): Promise<void> {
    const operations = {
      SETPERMISSION: { permission: mode?.toString(8) },
      SETOWNER: { owner, group },
      SETREPLICATION: { replication },
      SETTIMES: { modificationtime: modifiedMs },
    };
    for (const [op, parameters] of Object.entries(operations))
      if (Object.values(parameters).some((value) => value !== undefined))
        await this.#hdfs.requestJson(path, { method: "PUT", op, parameters });
  }

  close(): void {
    this.#hdfs.close();
  }
}

function toStoreEntry(path: string, status: FileStatus): StoreEntry {
  const { type, length, modificationTime: modifiedMs, owner, group, replication, blockSize: blockBytes } = status;
  const attributes = {
    path,
    modifiedMs,
    mode: Number.parseInt(status.permission, 8),
    owner,
    group,
    replication,
    blockBytes,
  };
  if (type !== "FILE") return { kind: type === "DIRECTORY" ? "folder" : "other", ...attributes };
  // A rename keeps the length, the time and the id, whereas a file that replaces another has a new id.
  return { kind: "file", ...attributes, size: length, version: `${length}@${modifiedMs}#${status.fileId ?? ""}` };
}

function renameFailedError(from: string, to: string): HowdahError {
  return new HowdahError("STORE_REFUSED", `HDFS would not rename ${from} to ${to}.`, {
    remedy: "Check that nothing is there, and that its folder exists.",
  });
}
