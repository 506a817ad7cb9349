import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { RecordReader } from "../../src/formats/input/record-reader.ts";
import { rejectBinaryFormat } from "../../src/formats/splits/magic-numbers.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { csv, jsonLines, lines, wholeFiles } from "../../src/sdk/formats.ts";
import { MiB } from "../../src/model/limits.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { seeded } from "../support/arbitraries.js";
import { readSplits } from "../support/engine.js";
import { python, sandbox } from "../support/sandbox.js";
import { readContext } from "../support/read-context.js";

const wasm = new Wasm(MiB);
const TEXT = "a,b\n1,2\n";

const MAKE_SAMPLES = `
import bz2, io, json, lzma, tarfile, zipfile
text = b"a,b\\n1,2\\n"
def tar(format):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as archive:
        info = tarfile.TarInfo("a.csv")
        info.size = len(text)
        archive.addfile(info, io.BytesIO(text))
    return out.getvalue()
zipped = io.BytesIO()
with zipfile.ZipFile(zipped, "w") as archive:
    archive.writestr("a.csv", text)
samples = dict(tar=tar(tarfile.PAX_FORMAT), gnuTar=tar(tarfile.GNU_FORMAT), zip=zipped.getvalue(),
    bzip2=bz2.compress(text), xz=lzma.compress(text), lzma=lzma.compress(text, lzma.FORMAT_ALONE))
print(json.dumps({name: data.hex() for name, data in samples.items()}))`;

const samples = {
  gzip: gzipSync(TEXT),
  zstd: readFileSync(new URL("../fixtures/seq-300.zst", import.meta.url)),
  // The start of a dictionary page, and of a header that names its key's class.
  parquet: Buffer.from("PAR1\x15\x04\x15\x10\x15\x14", "latin1"),
  sequence: Buffer.from("SEQ\x06\x19org.apache.hadoop.io.Text", "latin1"),
};

beforeAll(() => {
  for (const [name, hex] of Object.entries(JSON.parse(python(MAKE_SAMPLES))))
    samples[name] = Buffer.from(hex, "hex");
});

async function readAs(path, format) {
  const file = await fileStore.stat(path);
  const records = [];
  const split = { file, start: 0, length: file.size, aligned: true };
  await wasm.withAllocationScope(() =>
    new RecordReader(readContext(wasm)).read(split, format, (batch) => records.push(...batch.records) >= 0),
  );
  return records;
}

test.for([
  ["gzip", "gzip data under another suffix"],
  ["bzip2", "bzip2 data under another suffix"],
  ["zstd", "zstd data under another suffix"],
  ["xz", "xz data"],
  ["lzma", "LZMA data"],
  ["zip", "a zip archive"],
  ["tar", "a tar archive"],
  ["gnuTar", "a tar archive"],
  ["parquet", "a Parquet file"],
  ["sequence", "a SequenceFile"],
])("%s is named by every reader of text, and is read as a whole file", async ([name, description]) => {
  const path = sandbox({ "in.dat": samples[name] }).path("in.dat");
  const failure = { code: "INPUT_ENCODING", message: `The input ${path} is ${description}, not text.` };
  await expect(readSplits(wasm, path)).rejects.toMatchObject({ failure });
  for (const format of [lines(), csv(), jsonLines()])
    await expect(readAs(path, format)).rejects.toMatchObject({ failure });
  expect(await readAs(path, wholeFiles())).toMatchObject([{ bytes: samples[name] }]);
});

test.for([
  ["in.tar.gz", () => gzipSync(samples.tar), "is a tar archive inside gzip data"],
  ["in.gz", () => gzipSync(samples.gzip), "is gzip data inside gzip data"],
  ["in.gz", () => samples.zstd, "is zstd data, although its suffix says gzip"],
  ["in.bz2", () => samples.zip, "is a zip archive, although its suffix says bzip2"],
])("%s, case %#, is named for what it is", async ([name, make, message]) => {
  const path = sandbox({ [name]: make() }).path(name);
  await expect(readSplits(wasm, path)).rejects.toThrow(message);
  await expect(readAs(path, csv())).rejects.toThrow(message);
});

test("text that starts with a format's letters is text, with Hive's separators and in UTF-16 too", () => {
  const starts = ["BZh91AY&SY", "PAR1", "SEQ", "ORC", "Obj", "PK", "LZIP", "ARROW1", "Rar!", "7z", "]"];
  const start = fc.constantFrom(...starts, "SQLite format 3", `${"x".repeat(257)}ustar`);
  const piece = fc.constantFrom("\n", "\r\n", "\t", " ", ",", "\x01", "7", "é", "org.example", "avro.schema");
  const rest = fc.array(piece, { maxLength: 8 }).map((pieces) => pieces.join(""));
  const property = fc.property(
    start,
    rest,
    fc.constantFrom("utf8", "latin1", "utf16le"),
    (first, more, encoding) => {
      // Ten exact letters, four bytes and then a control character are all that a bzip2 header has.
      fc.pre(!(first.startsWith("BZh") && more.includes("\x01")));
      expect(() => rejectBinaryFormat("in", Buffer.from(first + more, encoding))).not.toThrow();
    },
  );
  fc.assert(property, seeded(3000));
});
