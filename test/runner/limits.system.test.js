// The limits of docs/reference/limits.md that take many megabytes, or a process, to reach.

import { truncateSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { expect, test } from "vitest";
import { readLineItems } from "../../src/client/specs/array-items.ts";
import { readConfFile } from "../../src/hadoop/conf/conf-file.ts";
import { int32, withInt32Length, toBuffer, vInt, withVIntLength } from "../../src/records/byte-strings.ts";
import { BinaryOutputReader } from "../../src/formats/typed-bytes/binary-output-reader.ts";
import { encodeSequenceFileHeader } from "../../src/formats/sequence-file/header.ts";
import { openSequenceFile, SequenceFileReader } from "../../src/formats/sequence-file/reader.ts";
import { decodeHadoopBlocks } from "../../src/formats/codecs/hadoop-block-framing.ts";
import { RecordReader } from "../../src/formats/input/record-reader.ts";
import { wholeFileSplit } from "../../src/formats/streams/split-stream.ts";
import { decodeZstdInput } from "../../src/formats/codecs/zstd.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { EncodeBuffer } from "../../src/values/serialization/encode-buffer.ts";
import { KeyEncoder } from "../../src/values/serialization/sortable-keys.ts";
import { ValueEncoder } from "../../src/values/serialization/value-encoder.ts";
import { csv, lines, wholeFiles } from "../../src/sdk/formats.ts";
import { KiB, MAX_LINE_BYTES, MiB } from "../../src/model/limits.ts";
import { uniformWritableTypes, WRITABLE } from "../../src/model/record-formats.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { listInput } from "../../src/storage/listing/list-input.ts";
import { all } from "../support/cluster.js";
import { sourceOf } from "../support/damage.js";
import { testLimits, times } from "../support/limits.js";
import { collectPairs } from "../support/pairs.js";
import { defines, IN_OUT, sandbox } from "../support/sandbox.js";
import { readContext } from "../support/read-context.js";

const wasm = new Wasm(0);
const fileOf = (content) => sandbox({ file: content }).path("file");

function inputOf(text) {
  const bytes = toBuffer(text);
  return { path: "a", read: async (into, position) => bytes.copy(into, 0, Math.min(position, bytes.length)) };
}

async function readRecords(path, format) {
  const split = wholeFileSplit(await fileStore.stat(path));
  return wasm.withAllocationScope(() => new RecordReader(readContext(wasm)).read(split, format, () => true));
}

function readFramed(framing, text) {
  const source = sourceOf(toBuffer(text), MiB);
  return wasm.withAllocationScope(() => {
    const reader = new BinaryOutputReader(wasm, framing);
    return collectPairs(wasm, (sink) => reader.readInto(source, sink, "the mapper's output"));
  });
}

/** One LZ4 chunk of a repeated byte: a literal, a long match, and five literals. */
function lz4Of(length) {
  const extra = length - 25;
  const chunk = `\x1fa\x01\0${"\xff".repeat(Math.floor(extra / 255))}${String.fromCharCode(extra % 255)}\x50aaaaa`;
  return int32(length) + withInt32Length(chunk);
}

function headerOf(length) {
  const sync = "s".repeat(16);
  const start = encodeSequenceFileHeader({
    types: uniformWritableTypes(WRITABLE.text),
    sync,
    codec: null,
    inBlocks: false,
  }).slice(0, -20);
  return start + int32(1) + withVIntLength("k") + withVIntLength("v".repeat(length - start.length - 27)) + sync;
}

/** One block of three records, whose four pieces have `length` bytes between them once they are decompressed. */
async function readBlock(length) {
  const sync = "s".repeat(16);
  const values = [50 * MiB, 50 * MiB, length - 100 * MiB - 18];
  const pieces = [
    toBuffer("\0\0\0"),
    toBuffer(""),
    toBuffer(values.map((bytes) => vInt(bytes)).join("")),
    Buffer.alloc(length - 18),
  ];
  const stored = pieces.map((piece) => withVIntLength(deflateSync(piece, { level: 1 }).toString("latin1")));
  const header = encodeSequenceFileHeader({
    types: uniformWritableTypes(WRITABLE.bytes),
    sync,
    codec: "deflate",
    inBlocks: true,
  });
  const input = inputOf(header + int32(-1) + sync + vInt(3) + stored.join(""));
  const file = await openSequenceFile(input);
  const split = { start: 0, length: Infinity };
  return wasm.withAllocationScope(() => all(new SequenceFileReader(wasm).readPairs(input, file, split, "bytes")));
}

function listFiles(count) {
  const entries = times(count, (at) => ({ name: `${at}`, entry: { kind: "file", path: `/in/${at}`, size: 0 } }));
  const store = {
    stat: async (path) => ({ kind: "folder", path }),
    list: async (path) => (path === "/in" ? entries : []),
  };
  return listInput(["/in"], { rules: "hadoop", recursive: false }, () => {}, { at: () => store });
}

function globFolders(count) {
  const entries = times(count - 1, (at) => ({ name: `${at}`, entry: { kind: "folder", path: `s3://b/in/${at}` } }));
  const store = {
    stat: async (path) => (path === "s3://b/in" ? { kind: "folder", path } : null),
    list: async (path) => (path === "s3://b/in" ? entries : []),
  };
  return listInput(["s3://b/in/**/0"], { rules: "howdah", recursive: true }, () => {}, { at: () => store });
}

const SIXTY_FOUR = [64 * MiB, "LINE_TOO_LONG", "64 MiB"];

testLimits([
  [
    "a line of a TypeScript job",
    ...SIXTY_FOUR,
    (n) => readRecords(fileOf(`${"a".repeat(64 * KiB - 2)}\n${"x".repeat(n)}\r\nb\n`), lines()),
    64 * KiB + 1,
  ],
  [
    "a CSV record",
    ...SIXTY_FOUR,
    (n) => readRecords(fileOf(`a\n"${"".padEnd(n - 2, `${"x".repeat(KiB)}\n`)}"\nb\n`), csv({ delimiter: "," })),
    128 * KiB,
  ],
  [
    "a whole file",
    ...SIXTY_FOUR,
    (n) => {
      const path = fileOf("");
      truncateSync(path, n);
      return readRecords(path, wholeFiles());
    },
  ],
  [
    "a binary record",
    ...SIXTY_FOUR,
    (n) => readFramed("raw", withInt32Length("k") + withInt32Length("v".repeat(n - 1))),
  ],
  [
    "nesting of typed bytes",
    500,
    "BAD_RECORD",
    "500",
    (n) => readFramed("typed", `${"\x09".repeat(n)}${"\xff".repeat(n)}\x01\0`),
  ],
  ["an LZ4 chunk", 64 * MiB, "INPUT_CORRUPT", "64 MiB", (n) => all(decodeHadoopBlocks(inputOf(lz4Of(n)), "lz4"))],
  // The window is one byte of the frame's header, in which 136 is 128 MiB.
  [
    "a zstd window's code",
    136,
    "UNSUPPORTED",
    "128 MiB",
    (n) => all(decodeZstdInput(inputOf(`\x28\xb5\x2f\xfd\0${String.fromCharCode(n)}\x09\0\0a`))),
  ],
  [
    "a SequenceFile's header",
    16 * MiB,
    "INPUT_CORRUPT",
    "16 MiB",
    (n) => openSequenceFile(inputOf(headerOf(n))),
    4 * KiB,
  ],
  ["the list of --each-line", 16 * MiB, "BAD_OPTION", "16 MiB", (n) => readLineItems(fileOf("x".repeat(n)), "/")],
  [
    "a configuration file",
    16 * MiB,
    "BAD_OPTION",
    "16 MiB",
    (n) => readConfFile(fileOf(`${"<!--".padEnd(n - 19)}--><configuration/>`)),
  ],
  ["a SequenceFile's block", 128 * MiB, "INPUT_CORRUPT", "128 MiB", readBlock],
  ["input files", 200_000, "TOO_MANY_TASKS", "200,000", listFiles],
  ["folders that ** matches", 200_000, "TOO_MANY_TASKS", "200,000", globFolders],
]);

test("a key and its value have 64 MiB, less their tags and 16 spare bytes", () => {
  const space = new EncodeBuffer(Buffer.allocUnsafeSlow(MAX_LINE_BYTES));
  const encode = (bytes) =>
    new ValueEncoder(space).encode(new Uint8Array(bytes - 1), new KeyEncoder(space).encode("k"));
  expect(encode(64 * MiB - 17)).toBe(64 * MiB - 15);
  expect(() => encode(64 * MiB - 16)).toThrow("limit of 64 MiB");
});

const inOneTry = defines({ "mapreduce.map.maxattempts": 1, "mapreduce.input.fileinputformat.split.minsize": 1e9 });
const sortedBy = (options) =>
  defines({
    "mapreduce.job.output.key.comparator.class": "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
    "mapreduce.partition.keycomparator.options": options,
  });

test.for([
  [
    "a line through a mapper",
    64 * MiB,
    1,
    "LINE_TOO_LONG",
    "64 MiB",
    (n) => [`${"x".repeat(n)}\n`, "-mapper", "cat", "-numReduceTasks", "0"],
  ],
  // Zeros take the most room in a sort key.
  [
    "a field that is sorted by twice",
    32 * MiB,
    2 * KiB,
    "LINE_TOO_LONG",
    "64 MiB",
    (n) => [`${"\0".repeat(n)}\n`, "-mapper", "cat", sortedBy("-k1,1 -k1,1r")],
  ],
  // The pipe's own buffer takes up to a megabyte more.
  [
    "input that a program leaves unread",
    256 * KiB,
    2 * MiB,
    "INPUT_UNREAD",
    "without reading",
    (n) => ["a\n".repeat(n / 2), "-mapper", "true"],
  ],
  ["--slots", 4096, 1, "BAD_OPTION", "4,096", (n) => ["a\n", "--slots", `${n}`]],
])("%s: a job runs with %i, and fails with %i more", async ([, limit, more, code, words, jobWith]) => {
  const run = (amount) => {
    const [input, ...args] = jobWith(amount);
    return sandbox({ in: input }).streaming(IN_OUT, inOneTry, ...args);
  };
  expect(await run(limit)).toMatchObject({ code: 0 });
  expect(await run(limit + more)).toMatchObject({
    code: 1,
    stderr: expect.toSatisfy((text) => text.includes(code) && text.includes(words)),
  });
});
