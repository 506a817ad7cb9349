// A tar archive is unpacked as it arrives, and is never on the disk itself.

import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { Parser, type ReadEntry } from "tar";
import { MiB } from "../../model/limits.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { decodeZstd } from "../../formats/codecs/zstd-wasm-decoder.ts";
import { CONTENT_NAME } from "./protocol.ts";
import { toContentPath, toUnpackError, type TreeWriter } from "./tree-writer.ts";

/** The most bytes that may follow an archive's end. That padding is read so that the checksums cover the whole file. */
const MAX_PADDING_BYTES = 64 * MiB;
const FILE_TYPES = ["File", "OldFile", "ContiguousFile"];
const SKIPPED_TYPES = ["CharacterDevice", "BlockDevice", "FIFO"];

type PendingWrite = () => Promise<void> | void;

export async function unpackTar(source: AsyncIterable<Buffer>, tree: TreeWriter, label: string): Promise<void> {
  // The parser cannot wait for space, so its callbacks only queue writes. The queue is flushed after each chunk.
  const pendingWrites: PendingWrite[] = [];
  const refuse = (problem: string) => {
    pendingWrites.push(() => Promise.reject(new Error(problem)));
  };
  const parser = new Parser({
    brotli: false,
    zstd: false,
    onwarn: (_code, message) => refuse(message),
    onReadEntry: (entry) => queueEntryWrites(entry, tree, pendingWrites),
  });
  let hasArchiveEnded = false;
  let paddingBytes = 0;
  parser.on("eof", () => {
    hasArchiveEnded = true;
  });
  parser.on("error", (error: Error) => refuse(error.message));
  parser.on("ignoredEntry", ({ type, path }: ReadEntry) =>
    refuse(`${quoteExcerpt(path)} is a ${type}, which is not supported`),
  );
  const flushWrites = async () => {
    for (const write of pendingWrites.splice(0)) await write();
  };
  try {
    await tree.makeFolder(CONTENT_NAME);
    const { head, whole } = await peek(await decompress(source));
    if (head.length === 0) throw new Error("it is empty");
    if (isGzip(head)) throw new Error("it is compressed twice");
    for await (const chunk of whole) {
      if (hasArchiveEnded) paddingBytes += chunk.length;
      else parser.write(chunk);
      if (paddingBytes > MAX_PADDING_BYTES) throw new Error("too much follows its end");
      await flushWrites();
    }
    if (!hasArchiveEnded) parser.end();
    await flushWrites();
  } catch (error) {
    throw toUnpackError(label, error);
  }
}

function queueEntryWrites(entry: ReadEntry, tree: TreeWriter, pendingWrites: PendingWrite[]): void {
  const { type, path, linkpath = "", size: bytes, mode = 0, mtime: modified } = entry;
  if (FILE_TYPES.includes(type)) {
    pendingWrites.push(() =>
      tree.beginFile(toContentPath(path), { bytes, isExecutable: (mode & 0o111) !== 0, modified }),
    );
    entry.on("end", () => pendingWrites.push(() => tree.endFile()));
    entry.on("data", (chunk) => pendingWrites.push(() => tree.write(chunk)));
    return;
  }
  if (type === "SymbolicLink") pendingWrites.push(() => tree.makeLink(toContentPath(path), linkpath));
  else if (type === "Link")
    pendingWrites.push(() => tree.makeHardLink(toContentPath(path), toContentPath(linkpath)));
  else if (!SKIPPED_TYPES.includes(type)) pendingWrites.push(() => tree.makeFolder(toContentPath(path)));
  entry.resume();
}

const isGzip = (head: Buffer) => head[0] === 0x1f && head[1] === 0x8b;
/** Recognizes a zstd frame, and the skippable frames with which some compressors start. */
const isZstd = (head: Buffer) =>
  head.length >= 4 && (head.readUInt32LE() === 0xfd2fb528 || head.readUInt32LE() >>> 4 === 0x184d2a5);

/**
 * Decompresses gzip or zstd, and passes other data through. The first bytes choose the codec, since names often
 * mislead.
 */
async function decompress(source: AsyncIterable<Buffer>): Promise<AsyncIterable<Buffer>> {
  const { head, whole } = await peek(source);
  // zlib inflates on another thread while this thread writes. The pipeline's errors reach the reader of its result.
  if (isGzip(head))
    return pipeline(
      Readable.from(whole, { objectMode: false, highWaterMark: MiB }),
      createGunzip({ chunkSize: MiB / 4, highWaterMark: 2 * MiB } as object),
      () => {},
    );
  return isZstd(head) ? copyChunks(decodeZstd(whole, (_fault, detail) => new Error(detail))) : whole;
}

async function* copyChunks(borrowed: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  for await (const chunk of borrowed) yield Buffer.from(chunk);
}

/** Reads at least the first four bytes, if there are that many. `whole` still starts at the beginning. */
async function peek(source: AsyncIterable<Buffer>): Promise<{ head: Buffer; whole: AsyncIterable<Buffer> }> {
  const rest = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 4) {
    const next = await rest.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole() {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  return { head, whole: whole() };
}
