import { expect, test } from "vitest";
import { createBufferCompressor } from "../../src/formats/codecs/compressors.ts";
import { RecordReader } from "../../src/formats/input/record-reader.ts";
import { splitFileBySize } from "../../src/formats/splits/split-planning.ts";
import { wholeFileSplit } from "../../src/formats/streams/split-stream.ts";
import { MiB } from "../../src/model/limits.ts";
import { CODEC_NAMES, CODECS } from "../../src/model/codecs.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { csv, jsonLines, lines, wholeFiles } from "../../src/sdk/formats.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { readContext } from "../support/read-context.js";
import { python, sandbox } from "../support/sandbox.js";

const reader = new RecordReader(readContext(new Wasm(MiB, MiB)));
const NUMBERS = Array.from({ length: 60_000 }, (_, index) => index);
const TEXT = NUMBERS.map((number) => `${number}\n`).join("");

/** Python's library needs no bzip2 program, and its level 1 makes blocks of 100 kB. */
const bzip2 = (input) =>
  python("import bz2,sys; sys.stdout.buffer.write(bz2.compress(sys.stdin.buffer.read(), 1))", { input });

async function read(codec, format, splitBytes) {
  const compress = codec === "bzip2" ? bzip2 : await createBufferCompressor(codec);
  const box = sandbox();
  const name = `data${CODECS[codec].suffix}`;
  box.write({ [name]: await compress(Buffer.from(TEXT)) });
  const file = await fileStore.stat(box.path(name));
  const batches = [];
  for (const split of splitBytes ? splitFileBySize(file, splitBytes) : [wholeFileSplit(file)])
    await reader.read(split, format, ({ records }) => batches.push(records) > 0);
  return batches.flat();
}

test.for(CODEC_NAMES)("a TypeScript job reads every text format from %s data", async (codec) => {
  expect(await read(codec, lines())).toEqual(NUMBERS.map(String));
  expect(await read(codec, jsonLines())).toEqual(NUMBERS);
  expect(await read(codec, csv({ header: false }))).toEqual(NUMBERS.map((number) => [String(number)]));
  expect((await read(codec, wholeFiles())).map(({ text }) => text)).toEqual([TEXT]);
});

test("the splits of a bzip2 file give a TypeScript job each line once", async () => {
  expect(await read("bzip2", lines(), 10_000)).toEqual(NUMBERS.map(String));
});
