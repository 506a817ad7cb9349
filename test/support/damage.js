import fc from "fast-check";

const EDGE_BYTES = [0, 1, 0x7f, 0x80, 0x88, 0x8c, 0xff];

const change = fc.record({
  kind: fc.constantFrom("set", "set", "flip", "insert", "remove", "cut"),
  place: fc.nat(),
  byte: fc.oneof(fc.constantFrom(...EDGE_BYTES), fc.nat(255)),
});

function apply(bytes, { kind, place, byte }) {
  if (bytes.length === 0) return bytes;
  const at = place % bytes.length;
  const middle = { set: [byte], flip: [bytes[at] ^ (1 << (byte % 8))], insert: [byte, bytes[at]] }[kind] ?? [];
  return Buffer.concat([
    bytes.subarray(0, at),
    Buffer.from(middle),
    bytes.subarray(kind === "cut" ? Infinity : at + 1),
  ]);
}

/** Functions that change, add, remove or cut off a few of a buffer's bytes. */
export const damages = fc
  .array(change, { minLength: 1, maxLength: 3 })
  .map((changes) =>
    Object.assign((bytes) => changes.reduce(apply, bytes), { toString: () => JSON.stringify(changes) }),
  );

/** Resolves to a promise's value, or else to the code of its HowdahError. Any other error is a crash. */
export const outcomeOf = (promise) =>
  promise.then(
    (value) => ({ value }),
    (error) => {
      if (!error.failure?.remedy) throw error;
      return { code: error.failure.code, message: error.message };
    },
  );

/** A source that gives at most `readBytes` at a time. */
export function sourceOf(bytes, readBytes) {
  let position = 0;
  return {
    async read(into) {
      const length = bytes.copy(into, 0, position, Math.min(position + readBytes, bytes.length));
      position += length;
      return length;
    },
  };
}
