// An attempt's files on this machine's disks. They have numbers for names until the commit, because tools that read
// `out/**/*.parquet` also look into the claim, and would count them beside the earlier output's files.

import { closeSync, fdatasync, lstatSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { withErrorPath } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import type { UncommittedFile } from "../../model/attempts/task-work.ts";
import { checksumFile, createFile, flushToDisk, removeTree, writeFully, type OpenFile } from "./file-operations.ts";
import type { ByteWriter, PendingOutput } from "../store.ts";

/** The number of bytes between two background flushes doubles, up to this limit. */
const MAX_FLUSH_INTERVAL_BYTES = 16 * MiB;
const PENDING_PREFIX = ".howdah-pending-";

export function createLocalPendingOutput(directory: string): PendingOutput {
  mkdirSync(directory); // An attempt that has outlived its claim must fail here.
  const created = new Map<string, { name: string; writer: FlushingWriter }>();
  return {
    directory,
    create(name) {
      const ticket = PENDING_PREFIX + created.size;
      const writer = new FlushingWriter(createFile(join(directory, ticket)));
      created.set(ticket, { name, writer });
      return writer;
    },
    async seal() {
      const sideFiles = listFilesRecursively(directory, "").filter((name) => !created.has(name));
      const files: UncommittedFile[] = [];
      for (const [ticket, { name, writer }] of created) {
        flushToDisk(join(directory, ticket));
        files.push({ name, size: writer.size, checksum: writer.checksum, ticket });
      }
      for (const name of sideFiles) files.push(sealSideFile(directory, name, PENDING_PREFIX + files.length));
      // Tasks remove their empty folders in parallel, whereas the commit would remove them one by one.
      if (files.length === 0) removeTree(directory);
      return files;
    },
    drop: async () => removeTree(directory),
  };
}

function listFilesRecursively(root: string, folder: string): string[] {
  return readdirSync(join(root, folder)).flatMap((entry) => {
    const name = join(folder, entry);
    return lstatSync(join(root, name)).isDirectory() ? listFilesRecursively(root, name) : name;
  });
}

/** Renames a file to its ticket, and flushes it. A side file is a file that the task's program wrote by itself. */
function sealSideFile(directory: string, name: string, ticket: string): UncommittedFile {
  const path = join(directory, ticket);
  renameSync(join(directory, name), path);
  const stats = lstatSync(path);
  if (stats.isFile()) flushToDisk(path);
  return { name, size: stats.size, checksum: checksumFile(path), ticket };
}

/** Keeps the disk busy in the background while the file grows, so that the flush at its end has little left to do. */
class FlushingWriter implements ByteWriter {
  size = 0;
  checksum = 0;
  readonly #file: OpenFile;
  #unflushedBytes = 0;
  #flushAtBytes = MiB;
  #flushing: Promise<void> | null = null;
  #flushError: unknown;

  constructor(file: OpenFile) {
    this.#file = file;
  }

  write(bytes: Uint8Array): void {
    writeFully(this.#file, bytes);
    this.size += bytes.length;
    // Node's crc32 forgets its running value when an empty view has no memory behind it.
    if (bytes.length > 0) this.checksum = crc32(bytes, this.checksum);
    this.#unflushedBytes += bytes.length;
    if (this.#unflushedBytes < this.#flushAtBytes || this.#flushing) return;
    this.#flushAtBytes = Math.min(2 * this.#flushAtBytes, MAX_FLUSH_INTERVAL_BYTES);
    this.#unflushedBytes = 0;
    this.#flushing = new Promise((resolve) =>
      fdatasync(this.#file.fd, (error) => {
        this.#flushError ??= error; // The kernel reports a failed write only once.
        this.#flushing = null;
        resolve();
      }),
    );
  }

  async finish(): Promise<void> {
    await this.#flushing;
    if (this.#flushError) throw withErrorPath(this.#flushError, this.#file.path);
  }

  async close(): Promise<void> {
    await this.#flushing;
    closeSync(this.#file.fd);
  }
}
