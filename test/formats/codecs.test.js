import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { encodeHadoopBlocks } from "../../src/formats/codecs/hadoop-block-framing.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { MiB } from "../../src/model/limits.ts";
import { seeded } from "../support/arbitraries.js";
import { readSplits } from "../support/engine.js";
import { python, sandbox } from "../support/sandbox.js";

const wasm = new Wasm(MiB);
const fixture = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
const bzip2 = (input, level = 1) =>
  python(`import bz2,sys; sys.stdout.buffer.write(bz2.compress(sys.stdin.buffer.read(), ${level}))`, { input });
const counting = (count) => Array.from({ length: count }, (_, i) => `${i + 1}\n`).join("");
const noise = (lines) =>
  Array.from({ length: lines }, (_, i) => `${createHash("sha512").update(String(i)).digest("base64")}\n`).join("");

async function decode(box, name, bytes, options) {
  box.write({ [name]: bytes });
  const ending = options?.delimiter ?? "\n";
  return (await readSplits(wasm, box.path(name), options)).map(([, line]) => line + ending).join("");
}

const SAMPLE = counting(300);

describe.for([
  ["gzip", "a.gz", () => gzipSync(SAMPLE)],
  ["deflate", "a.deflate", () => deflateSync(SAMPLE)],
  ["bzip2", "a.bz2", () => bzip2(SAMPLE)],
  ["zstd", "a.zst", () => fixture("seq-300.zst")],
])("%s", ([codec, name, compress]) => {
  const corrupt = { failure: { code: "INPUT_CORRUPT", message: expect.stringContaining(name) } };

  test("files that were joined end to end are read to the end", async () => {
    expect(await decode(sandbox(), name, Buffer.concat([compress(), compress(), compress()]))).toBe(
      SAMPLE.repeat(3),
    );
  });

  test("a file that is truncated at any length is reported as cut short", async () => {
    const box = sandbox();
    const whole = compress();
    const failure = { code: "INPUT_CORRUPT", message: expect.stringMatching(`${name} is cut short.*${codec}`) };
    for (let length = 0; length < whole.length; length++) {
      await expect(decode(box, name, whole.subarray(0, length)), `at ${length}`).rejects.toMatchObject({ failure });
    }
  });

  test("a changed byte never gives other text", async () => {
    const box = sandbox();
    const whole = compress();
    for (let at = 0; at < whole.length; at++) {
      const outcome = await decode(box, name, whole.with(at, whole[at] ^ (1 << (at % 8)))).catch(
        (error) => error.failure?.code ?? error,
      );
      expect([SAMPLE, "INPUT_CORRUPT"], `at ${at}`).toContain(outcome);
    }
  });

  test("plain text, and garbage after the data, are not taken for data", async () => {
    const box = sandbox();
    await expect(decode(box, name, SAMPLE)).rejects.toMatchObject(corrupt);
    await expect(
      decode(box, name, Buffer.concat([compress(), Buffer.from("\0\0lost line\n")])),
    ).rejects.toMatchObject(corrupt);
  });

  test.for(["\n", "\r\n", "end", "log rotated\n", "\0\0x"])(
    "%j after complete data is reported as trailing bytes",
    async (text) => {
      const bytes = Buffer.concat([compress(), compress(), Buffer.from(text)]);
      await expect(decode(sandbox(), name, bytes)).rejects.toThrow(
        `other bytes follow the end of whole ${codec} data`,
      );
    },
  );
});

test.for([
  ["snappy", "a.snappy"],
  ["lz4", "a.lz4"],
])("text after complete %s blocks is reported as trailing bytes", async ([codec, name]) => {
  for (const text of ["\n", "end\n", "log rotated\n"]) {
    const bytes = Buffer.concat([encodeHadoopBlocks(codec, Buffer.from(SAMPLE)), Buffer.from(text)]);
    await expect(decode(sandbox(), name, bytes)).rejects.toThrow(
      `other bytes follow the end of whole ${codec} data`,
    );
  }
});

test("gzip data that takes many reads, and has padding after it, is read", async () => {
  const text = noise(20_000);
  expect(
    await decode(sandbox(), "a.gz", Buffer.concat([gzipSync(text), gzipSync(text), Buffer.alloc(500_000)])),
  ).toBe(text + text);
});

test("zstd data that expands to many buffers is read", async () => {
  expect(await decode(sandbox(), "a.zst", fixture("seq-300-times-5000.zst"))).toBe(SAMPLE.repeat(5000));
});

test("bzip2 files are cut at any byte, within and across streams, and lose no line", async () => {
  const box = sandbox();
  const pieces = [counting(60_000), `${"long line ".repeat(25_000)}\n${"z".repeat(5000)}\n`, "", noise(2500)];
  const bytes = Buffer.concat(pieces.map((piece) => bzip2(piece)));
  const cuts = fc.array(fc.oneof(fc.integer({ min: 0, max: bytes.length }), fc.nat(12)), { maxLength: 8 });
  const property = fc.asyncProperty(cuts, fc.constantFrom(null, "\n"), async (at, delimiter) => {
    expect((await decode(box, "a.bz2", bytes, { cuts: at, delimiter })) === pieces.join("")).toBe(true);
  });
  await fc.assert(property, seeded(25));
});

test("bzip2 data that is larger than the decoder's window, and has every byte value, is read", async () => {
  const everyByte = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte).repeat(byte + 1))
    .join("")
    .replace(/[\n\r]/g, "")
    .replaceAll("\x03", "");
  const text = `${everyByte}\n${noise(120_000)}`;
  const bytes = bzip2(Buffer.from(text, "latin1"), 9);
  expect(bytes.length).toBeGreaterThan(7 * MiB);
  expect((await decode(sandbox(), "a.bz2", bytes)) === text).toBe(true);
});

test("a damaged bzip2 block is not skipped by the splits on either side of it", async () => {
  const first = bzip2(SAMPLE);
  const second = bzip2(SAMPLE);
  const bytes = Buffer.concat([first, second.with(5, 0), first]);
  const cuts = [first.length + 2];
  await expect(decode(sandbox(), "a.bz2", bytes, { cuts })).rejects.toMatchObject({
    failure: { code: "INPUT_CORRUPT" },
  });
});

test("the randomised bzip2 blocks that Hadoop writes are read", async () => {
  const bytes = fixture("randomised.bz2");
  expect(bytes[14] >> 7).toBe(1);
  expect(await decode(sandbox(), "a.bz2", bytes)).toBe("one line, over and over\n".repeat(20_000));
});

test("a codec that Howdah lacks is refused, not read as text", async () => {
  await expect(decode(sandbox(), "a.lzo", "x")).rejects.toMatchObject({ failure: { code: "UNSUPPORTED" } });
});
