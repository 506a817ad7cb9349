// A Parquet file ends with a footer: its metadata, the metadata's length in four bytes, and the magic number.

import { MAX_PARQUET_FOOTER_BYTES, MiB } from "../../model/limits.ts";
import { formatCount, formatPlural } from "../../util/text.ts";
import type { OpenInputFile } from "../streams/split-stream.ts";
import { ByteReader } from "./encodings/bytes.ts";
import { UnsupportedFeatureError } from "./errors.ts";
import { MalformedDataError } from "../../records/byte-strings.ts";
import { ENCRYPTED_MAGIC, fileMetadataStruct, PARQUET_MAGIC, type FileMetadata } from "./metadata.ts";
import { serializeThrift } from "./encodings/thrift.ts";

const TRAILER_BYTES = 4 + PARQUET_MAGIC.length;

export async function readFully(input: OpenInputFile, into: Buffer, position: number): Promise<Buffer> {
  for (let filled = 0; filled < into.length;) {
    const length = await input.read(into.subarray(filled), position + filled);
    if (length === 0) throw new MalformedDataError("it is cut short");
    filled += length;
  }
  return into;
}

export async function readFooter(input: OpenInputFile, size: number): Promise<FileMetadata> {
  if (size < PARQUET_MAGIC.length + TRAILER_BYTES)
    throw new MalformedDataError(`it has only ${formatPlural(size, "byte")}`);
  const trailer = await readFully(input, Buffer.alloc(TRAILER_BYTES), size - TRAILER_BYTES);
  const magic = trailer.toString("latin1", 4);
  if (magic === ENCRYPTED_MAGIC) throw new UnsupportedFeatureError("an encrypted Parquet footer");
  if (magic !== PARQUET_MAGIC) throw new MalformedDataError(`it does not end with ${PARQUET_MAGIC}`);

  const length = trailer.readUInt32LE(0);
  const start = size - TRAILER_BYTES - length;
  if (start < PARQUET_MAGIC.length) throw new MalformedDataError("its footer is longer than the file");
  if (length > MAX_PARQUET_FOOTER_BYTES)
    throw new UnsupportedFeatureError(`a Parquet footer over the limit of ${MAX_PARQUET_FOOTER_BYTES / MiB} MiB`);
  const footer = fileMetadataStruct.read(new ByteReader(await readFully(input, Buffer.allocUnsafe(length), start)));

  // Some writers leave the file's own count at zero, so only missing rows are an error.
  const rowCount = footer.rowGroups.reduce((sum, group) => sum + group.rowCount, 0);
  if (rowCount < footer.rowCount)
    throw new MalformedDataError(
      `its row groups have ${formatCount(rowCount)} of its ${formatPlural(footer.rowCount, "row")}`,
    );
  return footer;
}

export function encodeFooter(footer: FileMetadata): Buffer[] {
  const metadata = serializeThrift(fileMetadataStruct, footer);
  const trailer = Buffer.allocUnsafe(TRAILER_BYTES);
  trailer.writeUInt32LE(metadata.length);
  trailer.write(PARQUET_MAGIC, 4);
  return [metadata, trailer];
}

export function keyValueMetadataOf(footer: FileMetadata): Record<string, string> {
  return Object.fromEntries((footer.keyValues ?? []).map(({ key, value = "" }) => [key, value]));
}
