import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteCursor, MalformedDataError, readWhole, vInt } from "../../src/records/byte-strings.ts";
import { getPayloadConversion } from "../../src/formats/typed-bytes/payload-conversion.ts";
import { BinaryOutputReader } from "../../src/formats/typed-bytes/binary-output-reader.ts";
import { formatTypedValue, readTypedValue } from "../../src/formats/typed-bytes/typed-bytes.ts";
import { getWritableSerializer } from "../../src/formats/typed-bytes/writables.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { MiB } from "../../src/model/limits.ts";
import { WRITABLE } from "../../src/model/record-formats.ts";
import { seeded } from "../support/arbitraries.js";
import { damages, outcomeOf, sourceOf } from "../support/damage.js";
import { collectPairs } from "../support/pairs.js";

const wasm = new Wasm(0, MiB);
const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex").toString("latin1");
const count = (number) => hex(number.toString(16).padStart(8, "0"));
const bytes = (length) =>
  fc
    .uint8Array({ minLength: length, maxLength: length ?? 9 })
    .map((array) => Buffer.from(array).toString("latin1"));

const { value: values } = fc.letrec((tie) => {
  const some = fc.array(tie("value"), { maxLength: 3 });
  return {
    value: fc.oneof(
      { maxDepth: 3 },
      fc
        .tuple(fc.constantFrom(..."\0\x07\x32\xc8"), bytes())
        .map(([code, rest]) => code + count(rest.length) + rest),
      ...[1, 1, 4, 8, 4, 8].map((length, index) =>
        bytes(length).map((rest) => String.fromCharCode(index + 1) + rest),
      ),
      some.map((items) => `\x08${count(items.length)}${items.join("")}`),
      some.map((items) => `\x09${items.join("")}\xff`),
      some.map((items) => `\x0a${count(items.length)}${items.map((item) => item + item).join("")}`),
    ),
  };
});

function read(framing, stream, readBytes = MiB) {
  const source = sourceOf(Buffer.from(stream, "latin1"), readBytes);
  return wasm.withAllocationScope(() => {
    const reader = new BinaryOutputReader(wasm, framing);
    return collectPairs(wasm, async (sink) => {
      const unfinished = await reader.readInto(source, sink, "the mapper's output");
      if (unfinished) throw unfinished;
    });
  });
}

test.for([
  ["typed", values, (value) => value],
  ["raw", bytes(), (value) => count(value.length) + value],
])(
  "%s bytes are cut into the same records however they arrive, and none is ever lost",
  async ([framing, item, frame]) => {
    const join = (pairs) => pairs.flat().map(frame).join("");
    const arbitraries = [
      fc.array(fc.tuple(item, item), { maxLength: 5 }),
      fc.integer({ min: 1, max: 40 }),
      damages,
    ];
    const property = fc.asyncProperty(...arbitraries, async (pairs, readBytes, damage) => {
      expect(await read(framing, join(pairs), readBytes)).toEqual(pairs);
      const damaged = damage(Buffer.from(join(pairs), "latin1")).toString("latin1");
      const { value, code } = await outcomeOf(read(framing, damaged, readBytes));
      if (!value) {
        expect(code).toBe("BAD_RECORD");
        return;
      }
      expect(join(value)).toBe(damaged);
      if (framing === "typed") for (const each of value.flat()) expect(formatTypedValue(each)).toBeTypeOf("string");
    });
    await fc.assert(property, seeded(300));
  },
);

test.for([
  ["text", "hello\tworld\n", "over the limit of 1 MiB"],
  ["a key alone", hex("03 00000001"), "ends in the middle"],
  ["the end of no list", hex("03 00000001 03 00000001 ff"), "at byte 10 of the mapper's output"],
  ["a negative length", hex("07 ffffffff"), "negative"],
  ["a list with no end", `\x09${"\x01\x01".repeat(MiB)}`, "over the limit of 1 MiB"],
  ["a vector that claims 2^31 items", hex("08 7fffffff 01 01"), "ends in the middle"],
  ["lists in lists", "\x09".repeat(100_000), "500 deep"],
])("%s is refused as typed bytes", async ([, stream, reason]) => {
  expect(await outcomeOf(read("typed", stream, 5000))).toEqual({
    code: "BAD_RECORD",
    message: expect.stringContaining(reason),
  });
});

test.for([
  ["00 00000002 00ff", "00ff"],
  ["01 ff", "-1"],
  ["02 02", "true"],
  ["04 8000000000000000", "-9223372036854775808"],
  ["05 3dcccccd", "0.1"],
  ["05 00000001", "1.4E-45"],
  ["06 416312d000000000", "1.0E7"],
  ["07 00000002 61ff", "a\xef\xbf\xbd"],
  ["08 00000002 0101 09 0200 ff", "[1, [false]]"],
  ["0a 00000003 03 0000000a 0101 03 00000009 0102 03 0000000a 0103", "{9=2, 10=3}"],
  ["90 00000001 ab", "ab"],
])("typed bytes %s are printed as %s", ([stored, shown]) => expect(formatTypedValue(hex(stored))).toBe(shown));

test.for([
  [WRITABLE.text, "02 c3a9", "c3a9", "07 00000002 c3a9", "02 c3a9"],
  [WRITABLE.bytes, "00000001 0a", "0a", "00 00000001 0a", "0a"],
  [WRITABLE.typed, "00000002 0105", "0105", "0105", "0105"],
  [WRITABLE.vInt, "87 ff", "2d323536", "03 ffffff00", "87 ff"],
  [WRITABLE.double, "bff8000000000000", "2d312e35", "06 bff8000000000000", "bff8000000000000"],
  [
    WRITABLE.sortedMap,
    "00 00000001 8c 0161 82 01",
    "7b613d747275657d",
    "0a 00000001 07 00000001 61 0201",
    "00 00000001 8c 0161 82 01",
  ],
  ["a.B", "beef", null, "32 00000009 00000003 612e42 beef", "beef"],
])("%s reaches programs as in Hadoop", ([writable, stored, line, typed, raw]) => {
  const payload = readWhole(hex(stored), "it", (cursor) => getWritableSerializer(writable).read(cursor, 1));
  const as = (form) => getPayloadConversion(form, writable)(payload);
  expect([as("typed"), as("raw")]).toEqual([hex(typed), hex(raw)]);
  if (line) expect(as("line")).toBe(hex(line));
  else expect(() => as("line")).toThrow('the Java class "a.B"');
});

test("any bytes are either refused as an object of a class, or can be given in every form", () => {
  const nested = Buffer.from(
    hex("01 01 0003 612e42 00000002 8c 0161 87 00 00000001 89 8e 8f80 83 00000000 84 3f800000"),
    "latin1",
  );
  const stored = fc.oneof(
    bytes(),
    values.map((value) => count(value.length) + value),
    damages.map((damage) => damage(nested).toString("latin1")),
  );
  const accepted = new Set();
  const property = fc.property(stored, (serialized) => {
    for (const writable of Object.values(WRITABLE)) {
      const { read: readOne, serialize, show, toTyped } = getWritableSerializer(writable);
      const parse = (text) => readWhole(text, "it", (cursor) => readOne(cursor, 1));
      let payload;
      try {
        payload = parse(serialized);
      } catch (error) {
        if (error instanceof MalformedDataError || error.code === "UNSUPPORTED") continue;
        throw error;
      }
      accepted.add(writable);
      expect([parse(serialize(payload)), typeof show(payload)]).toEqual([payload, "string"]);
      expect(readWhole(toTyped(payload), "it", readTypedValue)).toBe(toTyped(payload));
    }
  });
  fc.assert(property, seeded(600));
  expect(accepted.size).toBe(Object.keys(WRITABLE).length);
});

test("a variable-length integer is read as it was written", () => {
  const property = fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.nat(63), (whole, shift) => {
    const value = whole >> BigInt(shift);
    const cursor = new ByteCursor(vInt(value));
    expect([BigInt(cursor.vLong()), cursor.isAtEnd]).toEqual([value, true]);
    if (Number.isSafeInteger(Number(value))) expect(vInt(Number(value))).toBe(cursor.bytes);
  });
  fc.assert(property, seeded(500));
});
