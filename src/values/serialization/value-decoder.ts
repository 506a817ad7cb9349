import type { Key } from "../../sdk/job.ts";
import { Decimal } from "../decimal.ts";
import { objectWithAliases, setField, type PlainObject } from "../objects.ts";
import * as TAG from "./value-tags.ts";

/** Field names repeat, and finding one again is quicker than making it. */
const CACHED_NAMES = 4096;
const MAX_CACHED_BYTES = 24;
const cachedNames: string[] = Array.from({ length: CACHED_NAMES }, () => "");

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
      const reader = new ValueReader(bytes, start + 1);
      reader.read();
      return decodeValue(bytes, reader.position, end);
    }
    default:
      return new ValueReader(bytes, start).read();
  }
}

/** The key that travels in the value at `start`, if one does. */
export function lossyKeyIn(bytes: Buffer, start: number): Key | undefined {
  return bytes[start] === TAG.LOSSY_KEY ? (new ValueReader(bytes, start + 1).read() as Key) : undefined;
}

/** Reads values that say where they end, one after another. */
class ValueReader {
  position: number;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer, position: number) {
    this.#bytes = bytes;
    this.position = position;
  }

  read(): unknown {
    const bytes = this.#bytes;
    const tag = bytes[this.#take(1)];
    switch (tag) {
      case TAG.STRING:
        return this.#readText();
      case TAG.UINT8:
        return bytes[this.#take(1)];
      case TAG.INT32:
        return bytes.readInt32BE(this.#take(4));
      case TAG.DOUBLE:
        return bytes.readDoubleBE(this.#take(8));
      case TAG.OBJECT:
        return this.#readFields({});
      case TAG.ALIASED_OBJECT:
        return this.#readFields(objectWithAliases(this.#readText()));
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
        const [unscaled, scale] = this.#readText().split(" ");
        return new Decimal(BigInt(unscaled!), Number(scale));
      }
      case TAG.DATE:
        return new Date(bytes.readDoubleBE(this.#take(8)));
      case TAG.BYTES: {
        const length = bytes.readUInt32BE(this.#take(4));
        return Buffer.copyBytesFrom(bytes, this.#take(length), length);
      }
      case TAG.MAP: {
        const map = new Map<unknown, unknown>();
        while (!this.#takeEnd()) map.set(this.read(), this.read());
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
    while (!this.#takeEnd()) elements.push(this.read());
    return elements;
  }

  #readFields(object: PlainObject): PlainObject {
    while (!this.#takeEnd()) setField(object, this.#readName(), this.read());
    return object;
  }

  #readName(): string {
    this.#take(1); // Its tag.
    const length = this.#readLength();
    const start = this.#take(length);
    if (length <= MAX_CACHED_BYTES) return cachedName(this.#bytes, start, length);
    return this.#bytes.toString(undefined, start, start + length);
  }

  #readText(): string {
    const length = this.#readLength();
    const start = this.#take(length);
    return this.#bytes.toString(undefined, start, start + length);
  }

  #readLength(): number {
    const short = this.#bytes[this.#take(1)]!;
    return short === TAG.LONG_LENGTH ? this.#bytes.readUInt32BE(this.#take(4)) : short;
  }

  /** Moves past that many bytes, and returns where they start. */
  #take(length: number): number {
    const start = this.position;
    this.position += length;
    return start;
  }

  #takeEnd(): boolean {
    const isEnd = this.#bytes[this.position] === TAG.END;
    if (isEnd) this.position++;
    return isEnd;
  }
}

function cachedName(bytes: Buffer, start: number, length: number): string {
  let hash = length;
  for (let at = 0; at < length; at++) hash = Math.imul(hash, 31) + bytes[start + at]!;
  const slot = hash & (CACHED_NAMES - 1);
  const cached = cachedNames[slot]!;
  let same = 0;
  if (cached.length === length) while (same < length && cached.charCodeAt(same) === bytes[start + same]) same++;
  if (same === length && cached.length === length) return cached;
  const text = bytes.toString(undefined, start, start + length);
  // Only in ASCII is each character its byte.
  if (text.length === length) cachedNames[slot] = text;
  return text;
}
