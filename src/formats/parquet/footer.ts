// A file ends with its metadata, the metadata's length in four bytes, and the magic number.

import { MAX_PARQUET_FOOTER_BYTES, MiB } from "../../model/limits.ts";
import { formatCount, plural } from "../../util/text.ts";
import type { OpenInput } from "../input/chunks.ts";
import { ByteReader } from "./bytes.ts";
import { Malformed, Unsupported } from "./errors.ts";
import { ENCRYPTED_MAGIC, fileMetadata, MAGIC, type FileMetadata } from "./metadata.ts";
import { serialize } from "./thrift.ts";

const TRAILER_BYTES = 4 + MAGIC.length;

export async function readFully(input: OpenInput, into: Buffer, position: number): Promise<Buffer> {
  for (let filled = 0; filled < into.length;) {
    const length = await input.read(into.subarray(filled), position + filled);
    if (length === 0) throw new Malformed("it is cut short");
    filled += length;
  }
  return into;
}

export async function readFooter(input: OpenInput, size: number): Promise<FileMetadata> {
  if (size < MAGIC.length + TRAILER_BYTES) throw new Malformed(`it has only ${plural(size, "byte")}`);
  const trailer = await readFully(input, Buffer.alloc(TRAILER_BYTES), size - TRAILER_BYTES);
  const magic = trailer.toString("latin1", 4);
  if (magic === ENCRYPTED_MAGIC) throw new Unsupported("an encrypted Parquet footer");
  if (magic !== MAGIC) throw new Malformed(`it does not end with ${MAGIC}`);

  const length = trailer.readUInt32LE(0);
  const start = size - TRAILER_BYTES - length;
  if (start < MAGIC.length) throw new Malformed("its footer is longer than the file");
  if (length > MAX_PARQUET_FOOTER_BYTES)
    throw new Unsupported(`a Parquet footer over the limit of ${MAX_PARQUET_FOOTER_BYTES / MiB} MiB`);
  const footer = fileMetadata.read(new ByteReader(await readFully(input, Buffer.allocUnsafe(length), start)));

  // Some writers leave the file's own count at zero, so only missing rows are an error.
  const rowCount = footer.rowGroups.reduce((sum, group) => sum + group.rowCount, 0);
  if (rowCount < footer.rowCount)
    throw new Malformed(`its row groups have ${formatCount(rowCount)} of its ${plural(footer.rowCount, "row")}`);
  return footer;
}

export function encodeFooter(footer: FileMetadata): Buffer[] {
  const metadata = serialize(fileMetadata, footer);
  const trailer = Buffer.allocUnsafe(TRAILER_BYTES);
  trailer.writeUInt32LE(metadata.length);
  trailer.write(MAGIC, 4);
  return [metadata, trailer];
}

export function keyValuesOf(footer: FileMetadata): Record<string, string> {
  return Object.fromEntries((footer.keyValues ?? []).map(({ key, value = "" }) => [key, value]));
}
