import { expect, test } from "vitest";
import { serveBridge } from "../../src/jvm/bridge.ts";
import { decodeValue, encodeValue } from "../../src/jvm/value-codec.ts";
import { badOptionError } from "../../src/model/errors.ts";

const encode = (value) => Buffer.concat(encodeValue(value));

function frame(value) {
  const message = Buffer.concat([Buffer.alloc(4), encode(value)]);
  message.writeUInt32BE(message.length - 4);
  return message;
}

const NESTED = {
  "": [null, true, false, -0, 2 ** 53, NaN],
  "é😀": { bytes: Buffer.from([0, 255]), text: "\0\n" },
  none: [],
};

test("a value survives its encoding", () => {
  expect(decodeValue(encode(NESTED))).toEqual(NESTED);
  expect(decodeValue(encode([undefined]))).toEqual([null]);
});

test("the encoding is the one that adapters of waiting jobs were built for", () => {
  expect(encode({ a: [1, "é", null] }).toString("hex")).toBe(
    ["6f00000001", "730000000161", "6c00000003", "643ff0000000000000", "7300000002c3a9", "6e"].join(""),
  );
});

test("a field named __proto__ is an ordinary field", () => {
  const decoded = decodeValue(encode(Object.fromEntries([["__proto__", { isPolluted: true }]])));
  expect(Object.keys(decoded)).toEqual(["__proto__"]);
  expect(decoded.isPolluted).toBeUndefined();
});

test("a value that is cut short anywhere, or has an unknown tag, is refused", () => {
  const encoded = encode(NESTED);
  for (let length = 0; length < encoded.length; length++)
    expect(() => decodeValue(encoded.subarray(0, length))).toThrow("cut short");
  expect(() => decodeValue(Buffer.from("x"))).toThrow("unknown tag");
});

test.each([1, 3, 1000])(
  "calls are answered in order when they arrive in chunks of %i bytes",
  async (chunkBytes) => {
    const stream = Buffer.concat(
      [
        ["add", [1, 2]],
        ["refuse", []],
        ["toString", []],
        ["add", [3, 4]],
      ].map(frame),
    );
    async function* requests() {
      for (let start = 0; start < stream.length; start += chunkBytes)
        yield stream.subarray(start, start + chunkBytes);
    }
    const calls = {
      add: async (a, b) => a + b,
      refuse() {
        throw badOptionError("That is wrong.", "Do this.");
      },
    };
    const replies = [];
    const sendReply = async (bytes) => replies.push(decodeValue(bytes.subarray(4)));
    await serveBridge({ requests: requests(), sendReply }, () => calls);
    expect(replies).toEqual([
      { result: 3 },
      { error: { code: "BAD_OPTION", message: "That is wrong. Do this." } },
      { error: { code: "UNSUPPORTED", message: expect.stringContaining("toString") } },
      { result: 7 },
    ]);
  },
);
