import { deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { int32, withInt32Length, toBuffer, withVIntLength } from "../../src/records/byte-strings.ts";
import { createXmlRecordParser } from "../../src/formats/xml/record-parser.ts";
import { encodeSequenceFileHeader } from "../../src/formats/sequence-file/header.ts";
import { SequenceFileWriter } from "../../src/formats/sequence-file/writer.ts";
import { parseStream } from "../../src/formats/streams/stream-parser.ts";
import { createBufferCompressor } from "../../src/formats/codecs/compressors.ts";
import { planSplits } from "../../src/formats/input/streaming-splits.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { MiB } from "../../src/model/limits.ts";
import { uniformWritableTypes, WRITABLE } from "../../src/model/record-formats.ts";
import { seeded } from "../support/arbitraries.js";
import { damages, outcomeOf, sourceOf } from "../support/damage.js";
import { readPairs } from "../support/pairs.js";
import { sandbox } from "../support/sandbox.js";
import { textOf } from "../support/stored-text.js";

const wasm = new Wasm(0, MiB);
const cuts = fc.array(fc.nat(), { maxLength: 6 });

function read(box, name, bytes, format, splitAt) {
  box.write({ [name]: bytes });
  return readPairs(wasm, box.path(name), format, splitAt);
}

describe("SequenceFiles", () => {
  const STORED = { kind: "sequence", as: "stored" };
  const HEADER = {
    types: uniformWritableTypes(WRITABLE.text),
    sync: "sixteen bytes \xff\0",
    codec: null,
    inBlocks: false,
  };

  async function write(pairs, codec, inBlocks, blockBytes = 60) {
    const pieces = [];
    const file = { write: (bytes) => void pieces.push(bytes), finish() {} };
    const compress = codec && (await createBufferCompressor(codec));
    const writer = new SequenceFileWriter(file, { ...HEADER, codec, inBlocks, compress, blockBytes });
    for (const [key, value] of pairs) await writer.append(withVIntLength(key), withVIntLength(value));
    await writer.finish();
    return Buffer.concat(pieces);
  }

  const KINDS = [
    [null, false],
    ["deflate", false],
    ["gzip", true],
    ["snappy", false],
    ["lz4", true],
    ["zstd", true],
    ["bzip2", true],
  ];
  const PAIRS = Array.from({ length: 9 }, (_, index) => [`key ${index}`, "v".repeat(2 * index)]);

  test.for(KINDS)(
    "with %s, each record is in exactly one split, and detectable damage is always reported",
    async ([codec, inBlocks]) => {
      const box = sandbox();
      const whole = await write(PAIRS, codec, inBlocks);
      const hasChecksums = inBlocks && (codec === "gzip" || codec === "bzip2");
      const property = fc.asyncProperty(cuts, damages, async (splitAt, damage) => {
        expect(await read(box, "a", whole, STORED, splitAt)).toEqual(PAIRS);
        const damaged = damage(whole);
        const { value, code } = await outcomeOf(read(box, "a", damaged, { kind: "sequence", as: "text" }, splitAt));
        if (!value) {
          expect(["INPUT_CORRUPT", "UNSUPPORTED"]).toContain(code);
          return;
        }
        // Nothing marks the end of a file, so one that is cut between records looks whole.
        if (damaged.length >= whole.length) expect(value).toHaveLength(PAIRS.length);
        if (hasChecksums) expect(value).toEqual(PAIRS.slice(0, value.length));
      });
      await fc.assert(property, seeded(codec === "bzip2" || codec === "zstd" ? 30 : 80));
    },
  );

  test("a cut at any byte near a sync mark gives each record once", async () => {
    const pairs = Array.from({ length: 5 }, (_, index) => [String(index), "\xff".repeat(70_000)]);
    const box = sandbox();
    const whole = await write(pairs, null, false);
    const mark = whole.indexOf(toBuffer(int32(-1) + HEADER.sync));
    expect(mark).toBeGreaterThan(100_000);
    box.write({ a: whole });
    for (const cut of [-1, 0, 1, 4, 19, 20, 21].map((offset) => mark + offset)) {
      const found = await readPairs(wasm, box.path("a"), STORED, [cut, mark - 131_065]);
      expect(found.map(([key]) => key).join(""), `at ${cut}`).toBe("01234");
    }
  });

  const header = (more) => encodeSequenceFileHeader({ ...HEADER, ...more });
  const record = (key, value) => int32(key.length + value.length) + withInt32Length(key) + value;
  const deflated = (bytes) => deflateSync(bytes, { level: 1 }).toString("latin1");

  test.for([
    ["text", () => "SEQUEL\n", "INPUT_CORRUPT", "no SequenceFile"],
    ["an empty file", () => "", "INPUT_CORRUPT", "empty"],
    ["an old version", () => "SEQ\x04", "UNSUPPORTED", "version 4"],
    ["another codec", () => header({ codec: "lz4" }).replace("Lz4", "Lzo"), "UNSUPPORTED", "LzoCodec"],
    [
      "a record of 2 GB",
      () => header() + int32(2 ** 31 - 1) + withInt32Length("\0"),
      "INPUT_CORRUPT",
      "limit of 128 MiB",
    ],
    [
      "a record over a job's limit",
      () => header() + record("\0", withVIntLength("x".repeat(MiB + 1))),
      "LINE_TOO_LONG",
      "1 MiB",
    ],
    [
      "a bomb",
      () => header({ codec: "deflate" }) + record("\0", deflated(Buffer.alloc(129 * MiB))),
      "INPUT_CORRUPT",
      "limit of 128 MiB",
    ],
    [
      "a record that hides another",
      () => header({ codec: "deflate" }) + record("\0", deflated("\0") + record("\0", deflated("\0"))),
      "INPUT_CORRUPT",
      "deflate data is wrong",
    ],
  ])("%s is refused", async ([, make, code, reason]) => {
    const outcome = await outcomeOf(read(sandbox(), "a", toBuffer(make()), STORED));
    expect(outcome).toEqual({ code, message: expect.stringContaining(reason) });
  });

  test("fs -text recognises a file by its first bytes, or else by its suffix", async () => {
    const asText = async (name, bytes) => String(await textOf(name, Buffer.from(bytes), 3));
    expect(await asText("a.gz", await write(PAIRS.slice(0, 2), "lz4", true))).toBe("key 0\t\nkey 1\tvv\n");
    expect(await asText("a", gzipSync("text"))).toBe("text");
    expect(await asText("a.deflate", deflateSync("text"))).toBe("text");
    expect([await asText("a", "SEQUEL"), await asText("a", "S"), await asText("a.gz", "")]).toEqual([
      "SEQUEL",
      "S",
      "",
    ]);
  });
});

describe("the XML reader", () => {
  const PIECES = ["<a>", "</a>", "<a>x</a>", "<", "<a", "</", "a>", "\n", "é", "<![CDATA[", "]]>", "%"];
  const documents = fc.array(fc.constantFrom(...PIECES), { maxLength: 30, size: "max" }).map((all) => all.join(""));
  const recordsOf = (pairs) => pairs.map(([key]) => String(toBuffer(key)));

  test.for([
    ["<a>", "</a>"],
    ["<a", "a>"],
    ["é", "%%"],
    ["a><", "</a>"],
  ])("from %s to %s, splits change nothing", async ([begin, end]) => {
    const box = sandbox();
    const format = { kind: "marked", begin, end };
    const splitting = { kind: "bytes", wantedMaps: null, minBytes: 0, maxBytes: 1 };
    const isSplit =
      (await planSplits([{ path: "a", size: 9 }], { format, splitting, key: { kind: "none" } })).length > 1;
    expect(isSplit).toBe(begin !== "a><");
    const property = fc.asyncProperty(documents, cuts, async (text, splitAt) => {
      const found = [...text.matchAll(new RegExp(`(?=${begin})[^]*?(${end}|$)`, "g"))];
      const { value, code } = await outcomeOf(read(box, "a", text, format, isSplit ? splitAt : []));
      expect(value ? recordsOf(value) : code).toEqual(
        found.at(-1)?.[1] === "" ? "INPUT_CORRUPT" : found.map(([all]) => all),
      );
    });
    await fc.assert(property, seeded(100));
  });

  test("patterns are not looked for inside CDATA, wherever a read ends", async () => {
    const [begin, end] = ["<a>?", "</a>|é"].map((source) => ({ source, flags: "u" }));
    const CDATA = String.raw`<!\[CDATA\[(?:(?!\]\]>)[^])*(?:\]\]>|$)`;
    const model = new RegExp(`${CDATA}|((?=<a)(?:${CDATA}|[^])*?(</a>|é|$))`, "g");
    const property = fc.asyncProperty(documents, fc.nat(200), async (start, readBytes) => {
      // The first read then has only a part of the bytes that identify the format.
      const text = start + " ".repeat(17_000);
      const found = [...text.matchAll(model)].filter(([, record]) => record !== undefined);
      const source = sourceOf(Buffer.from(text), 16_384 + readBytes);
      const pairs = [];
      const reading = async () => {
        const format = createXmlRecordParser({ kind: "matched", begin, end }, MiB);
        for await (const batch of parseStream(source, Buffer.alloc(20_000), format)) pairs.push(...batch);
      };
      if (found.at(-1)?.[2] === "") {
        await expect(reading()).rejects.toThrow("ends in the middle");
        return;
      }
      await reading();
      expect(recordsOf(pairs)).toEqual(found.map(([all]) => all));
    });
    await fc.assert(property, seeded(200));
  });

  test("compressed input is read, and UTF-16 and a record with no end mark are refused", async () => {
    const box = sandbox();
    const format = { kind: "marked", begin: "<a>", end: "</a>" };
    const far = `\ufeff${"-".repeat(3 * MiB)}<a>1</a>`;
    expect(await read(box, "a.gz", gzipSync(far), format)).toEqual([["<a>1</a>", ""]]);
    const outcomes = [];
    for (const bytes of [Buffer.from(far, "utf16le"), `<a>${far}`])
      outcomes.push(await outcomeOf(read(box, "a", bytes, format)));
    expect(outcomes.map(({ code }) => code)).toEqual(["INPUT_ENCODING", "LINE_TOO_LONG"]);
  });
});

test("records of a fixed length are read once each, and a file that ends inside one is refused", async () => {
  const box = sandbox();
  const property = fc.asyncProperty(
    fc.uint8Array({ maxLength: 40, size: "max" }),
    fc.integer({ min: 1, max: 4 }),
    cuts,
    async (bytes, recordBytes, splitAt) => {
      const text = Buffer.from(bytes).toString("latin1");
      const wanted = [...text.matchAll(new RegExp(`[^]{${recordBytes}}`, "g"))].map((match) => [
        String(match.index),
        match[0],
      ]);
      const { value, code } = await outcomeOf(read(box, "a", bytes, { kind: "fixed", recordBytes }, splitAt));
      expect(value ?? code).toEqual(text.length % recordBytes === 0 ? wanted : "INPUT_CORRUPT");
    },
  );
  await fc.assert(property, seeded(100));
});
