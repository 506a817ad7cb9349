// Builds Parquet files from their parts, for the shapes and faults that no writer at hand gives.

import { ByteBuilder, ByteReader } from "../../src/formats/parquet/encodings/bytes.ts";
import { encodeFooter } from "../../src/formats/parquet/footer.ts";
import {
  ENCODING,
  fileMetadataStruct,
  PARQUET_MAGIC,
  PAGE_TYPE,
  pageHeaderStruct,
  PHYSICAL_TYPE,
  REPETITION,
} from "../../src/formats/parquet/metadata.ts";
import { bitWidthOf, encodeRle } from "../../src/formats/parquet/encodings/rle.ts";
import { columnPathOf, buildSchemaTree } from "../../src/formats/parquet/schema-tree.ts";
import { serializeThrift } from "../../src/formats/parquet/encodings/thrift.ts";

export const footerStartOf = (file) => file.length - 8 - file.readUInt32LE(file.length - 8);

/**
 * Parses a file's footer. Howdah does not read statistics, so they are missing here and from the result of
 * `withFooter`.
 */
export const footerOf = (file) => fileMetadataStruct.read(new ByteReader(file.subarray(footerStartOf(file))));

export function withFooter(file, change) {
  const footer = footerOf(file);
  // Other readers require these two.
  const { leaves } = buildSchemaTree(footer.schema);
  for (const { columns } of footer.rowGroups)
    for (const [index, { metadata }] of columns.entries())
      Object.assign(metadata, { encodings: [], path: columnPathOf(leaves[index]) });
  change(footer);
  return Buffer.concat([file.subarray(0, footerStartOf(file)), ...encodeFooter(footer)]);
}

/** A leaf column of a schema, whose type is INT32 unless `details` say otherwise. */
export const leaf = (repetition, name, details) => [
  { name: Buffer.from(name), repetition: REPETITION[repetition], type: PHYSICAL_TYPE.int32, ...details },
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
    type: PAGE_TYPE.data,
    uncompressedBytes: body.length,
    compressedBytes: body.length,
    data: { valueCount: entryCount, ...encodings, ...data },
    ...details,
  };
  return { entryCount, bytes: Buffer.concat([serializeThrift(pageHeaderStruct, header), body]) };
}

export function levels(maxLevel, values) {
  const builder = new ByteBuilder();
  encodeRle(builder, values, bitWidthOf(maxLevel));
  return Buffer.concat([int32s(builder.length), builder.bytes]);
}

/** One row group. `chunks` has the pages of each leaf. */
export function fileOf(columns, rowCount, chunks, codec = 0) {
  const schema = group("required", "schema", columns);
  const { leaves } = buildSchemaTree(schema);
  const pieces = [Buffer.from(PARQUET_MAGIC)];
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
