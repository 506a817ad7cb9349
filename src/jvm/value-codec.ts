// The encoding of values on the bridge. The JDK has no JSON parser, and the bridge must carry bytes as they are.
// A value is a one-letter tag and then its content. Numbers are big-endian, as in Java's data streams:
//
//     n, t, f    null, true, false
//     d          a double
//     s, b       u32 length, then UTF-8 text or bytes
//     l          u32 count, then the items of a list
//     o          u32 count, then the name and the value of each field of an object

export type BridgeValue =
  | null
  | undefined
  | boolean
  | number
  | string
  | Uint8Array
  | readonly BridgeValue[]
  | { [name: string]: BridgeValue };

/** Returns the encoded value in pieces. `undefined` is encoded as null. */
export function encodeValue(value: BridgeValue, pieces: Uint8Array[] = []): Uint8Array[] {
  if (value === null || value === undefined) {
    pieces.push(Buffer.from("n"));
  } else if (typeof value === "boolean") {
    pieces.push(Buffer.from(value ? "t" : "f"));
  } else if (typeof value === "number") {
    const piece = Buffer.alloc(9, "d");
    piece.writeDoubleBE(value, 1);
    pieces.push(piece);
  } else if (typeof value === "string") {
    pieces.push(encodeHeader("s", Buffer.byteLength(value)), Buffer.from(value));
  } else if (value instanceof Uint8Array) {
    pieces.push(encodeHeader("b", value.length), value);
  } else if (isList(value)) {
    pieces.push(encodeHeader("l", value.length));
    for (const item of value) encodeValue(item, pieces);
  } else {
    const fields = Object.entries(value);
    pieces.push(encodeHeader("o", fields.length));
    for (const nameOrValue of fields.flat()) encodeValue(nameOrValue, pieces);
  }
  return pieces;
}

const isList = (value: BridgeValue): value is readonly BridgeValue[] => Array.isArray(value);

function encodeHeader(tag: string, count: number): Buffer {
  const header = Buffer.alloc(5, tag);
  header.writeUInt32BE(count, 1);
  return header;
}

/** Bytes in the result are views of `encoded`. */
export function decodeValue(encoded: Buffer): BridgeValue {
  let offset = 0;
  const take = (length: number) => {
    if (offset + length > encoded.length) throw new RangeError("A value on the bridge is cut short.");
    offset += length;
    return encoded.subarray(offset - length, offset);
  };
  const takeCount = () => take(4).readUInt32BE();
  const readValue = (): BridgeValue => {
    const tag = take(1).toString("latin1");
    switch (tag) {
      case "n":
        return null;
      case "t":
      case "f":
        return tag === "t";
      case "d":
        return take(8).readDoubleBE();
      case "s":
        return take(takeCount()).toString();
      case "b":
        return take(takeCount());
      case "l":
        return Array.from({ length: takeCount() }, readValue);
      case "o":
        return Object.fromEntries(
          Array.from({ length: takeCount() }, () => [readValue(), readValue()]),
        ) as BridgeValue;
      default:
        throw new RangeError(`A value on the bridge has the unknown tag ${JSON.stringify(tag)}.`);
    }
  };
  return readValue();
}
