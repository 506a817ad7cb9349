// Decodes the values that `ValueEncoder` writes.

import type { Key } from "../key.ts";
import { Decimal } from "../decimal.ts";
import { createObjectWithAliases, setField, type PlainObject } from "../plain-objects.ts";
import * as TAG from "./value-tags.ts";

/** Field names are cached, because they repeat and a look-up is quicker than decoding a string. */
const NAME_CACHE_SLOTS = 4096;
const MAX_CACHED_NAME_BYTES = 24;
const cachedNames: string[] = Array.from({ length: NAME_CACHE_SLOTS }, () => "");

export function decodeValue(bytes: Buffer, start: number, end: number): unknown {
  switch (bytes[start]) {
    case TAG.WHOLE_UINT: {
      let value = 0;
      for (let at = end - 1; at > start; at--) value = 256 * value + bytes[at]!;
      return value;
    }
    case TAG.WHOLE_STRING:
      return bytes.toString(undefined, start + 1, end);
    case TAG.WHOLE_BYTES:
      return Buffer.copyBytesFrom(bytes, start + 1, end - start - 1);
    case TAG.LOSSY_KEY: {
      // The key is read only to find where the value starts.
      const reader = new TaggedValueReader(bytes, start + 1);
      reader.read();
      return decodeValue(bytes, reader.position, end);
    }
    default:
      return new TaggedValueReader(bytes, start).read();
  }
}

/** Returns the key that is stored in the value at `start`, if there is one. See `KeyEncoder.isLossy`. */
export function readLossyKey(bytes: Buffer, start: number): Key | undefined {
  return bytes[start] === TAG.LOSSY_KEY ? (new TaggedValueReader(bytes, start + 1).read() as Key) : undefined;
}

/** Reads self-delimiting values, one after another. */
class TaggedValueReader {
  position: number;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer, position: number) {
    this.#bytes = bytes;
    this.position = position;
  }

  read(): unknown {
    const bytes = this.#bytes;
    const tag = bytes[this.#advance(1)];
    switch (tag) {
      case TAG.STRING:
        return this.#readText();
      case TAG.UINT8:
        return bytes[this.#advance(1)];
      case TAG.INT32:
        return bytes.readInt32BE(this.#advance(4));
      case TAG.DOUBLE:
        return bytes.readDoubleBE(this.#advance(8));
      case TAG.OBJECT:
        return this.#readFields({});
      case TAG.ALIASED_OBJECT:
        return this.#readFields(createObjectWithAliases(this.#readText()));
      case TAG.ARRAY:
        return this.#readElements();
      case TAG.NULL:
        return null;
      case TAG.FALSE:
      case TAG.TRUE:
        return tag === TAG.TRUE;
      case TAG.UNDEFINED:
        return undefined;
      case TAG.BIGINT:
        return BigInt(this.#readText());
      case TAG.DECIMAL: {
        const [unscaled = "", scale] = this.#readText().split(" ");
        return new Decimal(BigInt(unscaled), Number(scale));
      }
      case TAG.DATE:
        return new Date(bytes.readDoubleBE(this.#advance(8)));
      case TAG.BYTES: {
        const length = bytes.readUInt32BE(this.#advance(4));
        return Buffer.copyBytesFrom(bytes, this.#advance(length), length);
      }
      case TAG.MAP: {
        const map = new Map<unknown, unknown>();
        while (!this.#skipEndTag()) {
          const key = this.read();
          map.set(key, this.read());
        }
        return map;
      }
      case TAG.SET:
        return new Set(this.#readElements());
      default:
        throw new Error(`an encoded value has the unknown tag ${tag}`);
    }
  }

  #readElements(): unknown[] {
    const elements = [];
    while (!this.#skipEndTag()) elements.push(this.read());
    return elements;
  }

  #readFields(object: PlainObject): PlainObject {
    while (!this.#skipEndTag()) {
      const name = this.#readName();
      setField(object, name, this.read());
    }
    return object;
  }

  #readName(): string {
    // A name's tag is always STRING.
    this.#advance(1);
    const length = this.#readLength();
    const start = this.#advance(length);
    if (length <= MAX_CACHED_NAME_BYTES) return internFieldName(this.#bytes, start, length);
    return this.#bytes.toString(undefined, start, start + length);
  }

  #readText(): string {
    const length = this.#readLength();
    const start = this.#advance(length);
    return this.#bytes.toString(undefined, start, start + length);
  }

  #readLength(): number {
    const short = this.#bytes[this.#advance(1)]!;
    return short === TAG.LONG_LENGTH ? this.#bytes.readUInt32BE(this.#advance(4)) : short;
  }

  /** Moves past `length` bytes, and returns where they start. */
  #advance(length: number): number {
    const start = this.position;
    this.position += length;
    return start;
  }

  #skipEndTag(): boolean {
    const isEnd = this.#bytes[this.position] === TAG.END;
    if (isEnd) this.position++;
    return isEnd;
  }
}

function internFieldName(bytes: Buffer, start: number, length: number): string {
  let hash = length;
  for (let at = 0; at < length; at++) hash = Math.imul(hash, 31) + bytes[start + at]!;
  const slot = hash & (NAME_CACHE_SLOTS - 1);
  const cached = cachedNames[slot]!;
  if (cached.length === length) {
    let matched = 0;
    while (matched < length && cached.charCodeAt(matched) === bytes[start + matched]) matched++;
    if (matched === length) return cached;
  }
  const text = bytes.toString(undefined, start, start + length);
  // Only ASCII names are cached, because the comparison above takes each character for a byte.
  if (text.length === length) cachedNames[slot] = text;
  return text;
}
