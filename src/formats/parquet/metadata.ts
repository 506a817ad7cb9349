// The parts of parquet.thrift that Howdah reads or writes. The numbers are fixed by the format.

import {
  binary,
  bool,
  i8,
  i32,
  i64,
  list,
  optional,
  required,
  string,
  struct,
  writeOnly,
  type ThriftValue,
} from "./encodings/thrift.ts";

export const PARQUET_MAGIC = "PAR1";
export const ENCRYPTED_MAGIC = "PARE";
/**
 * The key of a footer entry that lists the paths of the columns of type `json`, each as a JSON array on its own
 * line.
 */
export const JSON_COLUMNS_KEY = "howdah.json_columns";

export const PHYSICAL_TYPE = {
  boolean: 0,
  int32: 1,
  int64: 2,
  int96: 3,
  float: 4,
  double: 5,
  byteArray: 6,
  fixedLengthByteArray: 7,
} as const;

export const REPETITION = { required: 0, optional: 1, repeated: 2 } as const;

/** The annotations that came before logical types. `uint8` and `int8` are each followed by 16, 32 and 64 bits. */
export const CONVERTED_TYPE = {
  utf8: 0,
  map: 1,
  mapKeyValue: 2,
  list: 3,
  enum: 4,
  decimal: 5,
  date: 6,
  timeMillis: 7,
  timeMicros: 8,
  timestampMillis: 9,
  timestampMicros: 10,
  uint8: 11,
  int8: 15,
  json: 19,
  bson: 20,
  interval: 21,
} as const;

export const ENCODING = {
  plain: 0,
  plainDictionary: 2,
  rle: 3,
  bitPacked: 4,
  deltaBinaryPacked: 5,
  deltaLengthByteArray: 6,
  deltaByteArray: 7,
  rleDictionary: 8,
  byteStreamSplit: 9,
} as const;

export const PARQUET_CODEC = {
  none: 0,
  snappy: 1,
  gzip: 2,
  lzo: 3,
  brotli: 4,
  lz4: 5,
  zstd: 6,
  lz4Raw: 7,
} as const;

export const PAGE_TYPE = { data: 0, dictionary: 2, dataV2: 3 } as const;

const empty = struct({});

const timeType = struct({
  isAdjustedToUtc: required(1, bool),
  unit: required(2, struct({ millis: optional(1, empty), micros: optional(2, empty), nanos: optional(3, empty) })),
});

const logicalType = struct({
  string: optional(1, empty),
  map: optional(2, empty),
  list: optional(3, empty),
  enum: optional(4, empty),
  decimal: optional(5, struct({ scale: required(1, i32), precision: required(2, i32) })),
  date: optional(6, empty),
  time: optional(7, timeType),
  timestamp: optional(8, timeType),
  integer: optional(10, struct({ bitWidth: required(1, i8), isSigned: required(2, bool) })),
  alwaysNull: optional(11, empty),
  json: optional(12, empty),
  bson: optional(13, empty),
  uuid: optional(14, empty),
  float16: optional(15, empty),
  variant: optional(16, empty),
  geometry: optional(17, empty),
  geography: optional(18, empty),
});

const schemaElement = struct({
  type: optional(1, i32),
  typeLength: optional(2, i32),
  repetition: optional(3, i32),
  name: required(4, binary),
  childCount: optional(5, i32),
  convertedType: optional(6, i32),
  scale: optional(7, i32),
  precision: optional(8, i32),
  logicalType: optional(10, logicalType),
});

const statistics = struct({
  /** `signedMax` and `signedMin` are for older readers, which compare all values as signed. */
  signedMax: optional(1, binary),
  signedMin: optional(2, binary),
  nullCount: optional(3, i64),
  max: optional(5, binary),
  min: optional(6, binary),
  isMaxExact: optional(7, bool),
  isMinExact: optional(8, bool),
});

const columnMetadata = struct({
  type: required(1, i32),
  encodings: optional(2, writeOnly(list(i32))),
  path: optional(3, writeOnly(list(string))),
  codec: required(4, i32),
  valueCount: required(5, i64),
  uncompressedBytes: required(6, i64),
  compressedBytes: required(7, i64),
  dataPageOffset: required(9, i64),
  dictionaryPageOffset: optional(11, i64),
  statistics: optional(12, writeOnly(statistics)),
});

const columnChunk = struct({
  filePath: optional(1, string),
  fileOffset: optional(2, i64),
  metadata: optional(3, columnMetadata),
  encryption: optional(8, empty),
});

const rowGroup = struct({
  columns: required(1, list(columnChunk)),
  uncompressedBytes: optional(2, i64),
  rowCount: required(3, i64),
  fileOffset: optional(5, i64),
  compressedBytes: optional(6, i64),
});

export const fileMetadataStruct = struct({
  version: required(1, i32),
  schema: required(2, list(schemaElement)),
  rowCount: required(3, i64),
  rowGroups: required(4, list(rowGroup)),
  keyValues: optional(5, list(struct({ key: required(1, string), value: optional(2, string) }))),
  createdBy: optional(6, string),
  columnOrders: optional(7, writeOnly(list(struct({ typeDefined: optional(1, empty) })))),
});

export const pageHeaderStruct = struct({
  type: required(1, i32),
  uncompressedBytes: required(2, i32),
  compressedBytes: required(3, i32),
  crc: optional(4, i32),
  data: optional(
    5,
    struct({
      valueCount: required(1, i32),
      encoding: required(2, i32),
      definitionEncoding: required(3, i32),
      repetitionEncoding: required(4, i32),
    }),
  ),
  dictionary: optional(7, struct({ valueCount: required(1, i32), encoding: required(2, i32) })),
  dataV2: optional(
    8,
    struct({
      valueCount: required(1, i32),
      encoding: required(4, i32),
      definitionBytes: required(5, i32),
      repetitionBytes: required(6, i32),
      isCompressed: optional(7, bool),
    }),
  ),
});

export type TimeType = ThriftValue<typeof timeType>;
export type LogicalType = ThriftValue<typeof logicalType>;
export type SchemaElement = ThriftValue<typeof schemaElement>;
export type ColumnStatistics = ThriftValue<typeof statistics>;
export type ColumnMetadata = ThriftValue<typeof columnMetadata>;
export type ColumnChunk = ThriftValue<typeof columnChunk>;
export type RowGroup = ThriftValue<typeof rowGroup>;
export type FileMetadata = ThriftValue<typeof fileMetadataStruct>;
export type PageHeader = ThriftValue<typeof pageHeaderStruct>;
