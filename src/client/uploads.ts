// Hashes a job's shipped files and prepares them for upload: a file as it is, and a folder as a tar archive. A
// local job uploads nothing, but uses the same hashes for its idempotency key.

import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { errorFromFailure, HowdahError, systemErrorCode, toFailure } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import { checksumMismatchError, isUrlSource, notShippableError } from "../model/files/shipped-files.ts";
import type { JobSpec, StagedFile } from "../model/spec.ts";
import { findBrokenLink } from "../storage/local-fs/broken-links.ts";
import { isRunnable, walkFolder } from "../storage/local-fs/walk-folder.ts";
import { assertDefined } from "../util/assert.ts";

const TAR_BLOCK_BYTES = 512;
const TAR_ENTRY_TYPES = { folder: "Directory", file: "File", link: "SymbolicLink", hardLink: "Link" } as const;

export interface FileUpload extends StagedFile {
  /** Gives the same bytes each time, as long as the source does not change. */
  open(): Readable;
}

/**
 * Returns the spec with each file's hash in it. New uploads are added to `bySource`, whose files are not read
 * again.
 */
export async function prepareUploads<Spec extends JobSpec>(
  spec: Spec,
  signal?: AbortSignal,
  bySource = new Map<string, FileUpload>(),
): Promise<Spec> {
  const files = [];
  for (const file of spec.files) {
    // A job that is run again may have a file that only the tracker still has.
    if (isUrlSource(file.source) || (file.staged && !existsSync(file.source))) {
      files.push(file);
      continue;
    }
    const upload =
      bySource.get(file.source) ??
      (await prepareUpload(file.source, signal).catch((error: unknown) => {
        throw signal?.aborted ? signal.reason : toUnreadableFileError(error, file.source);
      }));
    bySource.set(file.source, upload);
    const { sha256, bytes, isFolder } = upload;
    if (!isFolder && file.sha256 !== undefined && file.sha256 !== sha256)
      throw checksumMismatchError(file.source, sha256, file.sha256);
    files.push({ ...file, staged: { sha256, bytes, isFolder } });
  }
  return { ...spec, files };
}

async function prepareUpload(source: string, signal: AbortSignal | undefined): Promise<FileUpload> {
  const stats = await stat(source);
  const isFolder = stats.isDirectory();
  if (!isFolder && !stats.isFile()) throw notShippableError(source);
  const contents = isFolder
    ? () => streamTarArchive(source)
    : () => createReadStream(source, { highWaterMark: MiB });
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const chunk of contents() as AsyncIterable<Buffer>) {
    signal?.throwIfAborted();
    hash.update(chunk);
    bytes += chunk.length;
  }
  return {
    sha256: hash.digest("hex"),
    bytes,
    isFolder,
    open: () => Readable.from(enforceLength(bytes, contents(), source)),
  };
}

/** The archive has no times or owners in it, so that a copy of the folder has the same hash. */
async function* streamTarArchive(folder: string): AsyncGenerator<Buffer> {
  const { Header, Pax } = await import("tar");
  for await (const item of walkFolder(folder)) {
    const path = item.name;
    const size = item.kind === "file" ? item.stats.size : 0;
    const linkpath = "target" in item ? item.target : undefined;
    const mode = item.kind === "file" && !(await isRunnable(item)) ? 0o644 : 0o755;
    const header = new Header({ path, linkpath, size, mode, type: TAR_ENTRY_TYPES[item.kind], mtime: new Date(0) });
    const needsPaxHeader = header.encode();
    if (needsPaxHeader) yield new Pax({ path, linkpath, size }).encode();
    yield assertDefined(header.block, "an encoded tar header has a block");
    if (item.kind !== "file") continue;
    yield* enforceLength(size, createReadStream(item.path, { highWaterMark: MiB }), item.path);
    yield Buffer.alloc((TAR_BLOCK_BYTES - (size % TAR_BLOCK_BYTES)) % TAR_BLOCK_BYTES);
  }
  yield Buffer.alloc(2 * TAR_BLOCK_BYTES);
}

/** An upload states its length beforehand, and would hang if it fell short. */
async function* enforceLength(
  bytes: number,
  contents: AsyncIterable<Buffer>,
  source: string,
): AsyncGenerator<Buffer> {
  let remainingBytes = bytes;
  try {
    for await (const chunk of contents) {
      remainingBytes -= chunk.length;
      if (remainingBytes < 0) break;
      yield chunk;
    }
  } catch (error) {
    throw toUnreadableFileError(error, source);
  }
  if (remainingBytes !== 0)
    throw new HowdahError("INPUT_CHANGED", `${source} changed while it was being shipped.`, {
      remedy: "Submit again once it is complete.",
    });
}

function toUnreadableFileError(error: unknown, source: string): HowdahError {
  if (systemErrorCode(error) !== "ENOENT") return errorFromFailure(toFailure(error));
  const { path = source } = error as NodeJS.ErrnoException;
  const problem = findBrokenLink(path)?.problem ?? "gone";
  return new HowdahError("FILE_MISSING", `${path}, which the job ships, is ${problem}.`, {
    remedy: "Put it back, or remove the link.",
  });
}
