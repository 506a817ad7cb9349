// Builds Parquet files from their parts, for the shapes and faults that no writer at hand gives.

import { ByteBuilder, ByteReader } from "../../src/formats/parquet/bytes.ts";
import { encodeFooter } from "../../src/formats/parquet/footer.ts";
import {
  ENCODING,
  fileMetadata,
  MAGIC,
  PAGE,
  pageHeader,
  PHYSICAL,
  REPETITION,
} from "../../src/formats/parquet/metadata.ts";
import { bitWidthOf, encodeRle } from "../../src/formats/parquet/rle.ts";
import { pathOf, schemaTreeOf } from "../../src/formats/parquet/schema-tree.ts";
import { serialize } from "../../src/formats/parquet/thrift.ts";

export const footerStartOf = (file) => file.length - 8 - file.readUInt32LE(file.length - 8);

/** Statistics are not among what is read, so they are neither here nor in the result of `withFooter`. */
export const footerOf = (file) => fileMetadata.read(new ByteReader(file.subarray(footerStartOf(file))));

export function withFooter(file, change) {
  const footer = footerOf(file);
  // Other readers require these two.
  const { leaves } = schemaTreeOf(footer.schema);
  for (const { columns } of footer.rowGroups)
    for (const [index, { metadata }] of columns.entries())
      Object.assign(metadata, { encodings: [], path: pathOf(leaves[index]) });
  change(footer);
  return Buffer.concat([file.subarray(0, footerStartOf(file)), ...encodeFooter(footer)]);
}

/** A schema's element. It is an INT32 unless `details` say otherwise. */
export const leaf = (repetition, name, details) => [
  { name: Buffer.from(name), repetition: REPETITION[repetition], type: PHYSICAL.int32, ...details },
];

export const group = (repetition, name, children, details) => [
  { name: Buffer.from(name), repetition: REPETITION[repetition], childCount: children.length, ...details },
  ...children.flat(),
];

export const int32s = (...values) => Buffer.from(Int32Array.from(values).buffer);

/** A data page of version 1. `details` replace parts of its header. */
export function page(entryCount, body, { data, ...details } = {}) {
  const encodings = {
    encoding: ENCODING.plain,
    definitionEncoding: ENCODING.rle,
    repetitionEncoding: ENCODING.rle,
  };
  const header = {
    type: PAGE.data,
    uncompressedBytes: body.length,
    compressedBytes: body.length,
    data: { valueCount: entryCount, ...encodings, ...data },
    ...details,
  };
  return { entryCount, bytes: Buffer.concat([serialize(pageHeader, header), body]) };
}

export function levels(maxLevel, values) {
  const builder = new ByteBuilder();
  encodeRle(builder, values, bitWidthOf(maxLevel));
  return Buffer.concat([int32s(builder.length), builder.bytes]);
}

/** One row group. `chunks` has the pages of each leaf. */
export function fileOf(columns, rowCount, chunks, codec = 0) {
  const schema = group("required", "schema", columns);
  const { leaves } = schemaTreeOf(schema);
  const pieces = [Buffer.from(MAGIC)];
  const chunkOf = (pages, index) => {
    const dataPageOffset = Buffer.concat(pieces).length;
    const bytes = Buffer.concat(pages.map((each) => each.bytes));
    pieces.push(bytes);
    const valueCount = pages.reduce((sum, each) => sum + each.entryCount, 0);
    const sizes = { compressedBytes: bytes.length, uncompressedBytes: bytes.length };
    return { metadata: { type: leaves[index].element.type, codec, valueCount, dataPageOffset, ...sizes } };
  };
  const rowGroups = [{ rowCount, columns: chunks.map(chunkOf) }];
  return Buffer.concat([...pieces, ...encodeFooter({ version: 1, schema, rowCount, rowGroups })]);
}
