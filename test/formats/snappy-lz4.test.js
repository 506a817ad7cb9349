import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { encodeHadoopBlocks } from "../../src/formats/codecs/hadoop-block-framing.ts";
import { findBzip2Program } from "../../src/formats/codecs/bzip2-program.ts";
import { compressChunk, decompressChunk } from "../../src/formats/codecs/snappy-lz4.ts";
import { compressibleBytes, seeded } from "../support/arbitraries.js";
import { damages, outcomeOf } from "../support/damage.js";
import { textOf } from "../support/stored-text.js";

const MAX_BYTES = 100_000;

/** Reference decoders that follow the formats' descriptions a byte at a time. They throw for an invalid block. */
function naive(block, readAll) {
  const output = [];
  let at = 0;
  const check = (holds) => {
    if (!holds) throw new RangeError("wrong");
  };
  const byte = () => {
    check(at < block.length);
    return block[at++];
  };
  const push = (value) => check(output.push(value) <= MAX_BYTES);
  readAll({
    byte,
    check,
    output,
    isAtEnd: () => at === block.length,
    number: (bytes) => Array.from({ length: bytes }, byte).reduceRight((sum, each) => 256 * sum + each, 0),
    literals(count) {
      while (count-- > 0) push(byte());
    },
    repeat(distance, count) {
      check(distance > 0 && distance <= output.length);
      while (count-- > 0) push(output[output.length - distance]);
    },
  });
  return Buffer.from(output);
}

function readSnappy({ byte, check, output, isAtEnd, number, literals, repeat }) {
  let length = 0;
  for (let scale = 1, next = 128; next >= 128; scale *= 128) {
    check(scale < 2 ** 35);
    length += ((next = byte()) % 128) * scale;
  }
  while (!isAtEnd()) {
    const tag = byte();
    const kind = tag % 4;
    const rest = tag >> 2;
    if (kind === 0) literals(1 + (rest < 60 ? rest : number(rest - 59)));
    else if (kind === 1) repeat(256 * (rest >> 3) + byte(), 4 + (rest % 8));
    else repeat(number(kind === 2 ? 2 : 4), 1 + rest);
  }
  check(output.length === length);
}

function readLz4({ byte, isAtEnd, number, literals, repeat }) {
  const lengthFrom = (length) => {
    let hasMore = length === 15;
    while (hasMore) {
      const next = byte();
      length += next;
      hasMore = next === 255;
    }
    return length;
  };
  for (;;) {
    const token = byte();
    literals(lengthFrom(token >> 4));
    if (isAtEnd()) return;
    repeat(number(2), 4 + lengthFrom(token % 16));
  }
}

describe.for([
  ["snappy", readSnappy, "ff060000734e61507059"],
  ["lz4", readLz4, "04224d186440a700000000"],
])("%s", ([codec, readAll, ownFraming]) => {
  const name = `a.${codec}`;

  test("a reference decoder reads what the compressor writes", () => {
    const property = fc.property(compressibleBytes, (plain) => {
      const block = Buffer.from(compressChunk(codec, plain));
      expect(plain.equals(naive(block, readAll))).toBe(true);
      expect(plain.equals(decompressChunk(codec, block, plain.length))).toBe(true);
      if (plain.length > 0) expect(decompressChunk(codec, block, plain.length - 1)).toBe(null);
    });
    fc.assert(property, seeded(100));
  });

  test("a damaged chunk is refused or read exactly as a reference decoder does", () => {
    const seen = new Set();
    const property = fc.property(compressibleBytes, fc.array(damages, { minLength: 8 }), (plain, all) => {
      const whole = Buffer.from(compressChunk(codec, plain));
      for (const block of all.map((damage) => damage(whole))) {
        let wanted = null;
        try {
          wanted = naive(block, readAll).toString("hex");
        } catch (error) {
          expect(error.message).toBe("wrong");
        }
        seen.add(wanted === null);
        expect(decompressChunk(codec, block, MAX_BYTES)?.toString("hex") ?? null).toBe(wanted);
      }
    });
    fc.assert(property, seeded(80));
    expect(seen.size).toBe(2);
  });

  // The framing has no checksum, so a changed literal cannot be noticed.
  test("a damaged file is refused, unless it still gives whole blocks of their stated sizes", async () => {
    const plain = Buffer.from("one line, over and over\n".repeat(20));
    const whole = Buffer.concat([plain, Buffer.alloc(0), plain].map((bytes) => encodeHadoopBlocks(codec, bytes)));
    expect(String(await textOf(name, whole, 1))).toBe(`${plain}${plain}`);
    const property = fc.asyncProperty(damages, fc.constantFrom(1, 7, 1000), async (damage, readBytes) => {
      const { value, code, message } = await outcomeOf(textOf(name, damage(whole), readBytes));
      if (value) expect([0, plain.length, 2 * plain.length]).toContain(value.length);
      else expect([code, message]).toEqual(["INPUT_CORRUPT", expect.stringContaining(name)]);
    });
    await fc.assert(property, seeded(300));
  });

  test("a file of the codec's own tool, and plain text, are refused", async () => {
    expect(await outcomeOf(textOf(name, Buffer.from(ownFraming, "hex")))).toMatchObject({ code: "UNSUPPORTED" });
    expect(await outcomeOf(textOf(name, Buffer.from("plain text\n")))).toMatchObject({ code: "INPUT_CORRUPT" });
  });
});

test("a machine without bzip2 is told what to install", () => {
  expect(() => findBzip2Program(["/nowhere", ""])).toThrow(
    expect.objectContaining({ code: "PROGRAM_MISSING", remedy: expect.stringContaining("install bzip2") }),
  );
});
