import { unserializableValueError } from "../deep-copy.ts";
import { Decimal } from "../decimal.ts";
import { aliasesOf, isPlainObject, type PlainObject } from "../plain-objects.ts";
import { checkValueDepth, prependErrorPath } from "../value-error.ts";
import { SHORT_STRING_LENGTH, type EncodeBuffer } from "./encode-buffer.ts";
import * as TAG from "./value-tags.ts";

/** Encodes values for the shuffle and for spools. Each method writes from `at` on, and returns where it stopped. */
export class ValueEncoder {
  readonly #buffer: EncodeBuffer;

  constructor(buffer: EncodeBuffer) {
    this.#buffer = buffer;
  }

  /** `lossyKey` is the value's key, if `KeyEncoder.isLossy` says that it must be stored with the value. */
  encode(value: unknown, at: number, lossyKey?: unknown): number {
    const buffer = this.#buffer;
    const { bytes } = buffer;
    if (lossyKey !== undefined) {
      bytes[at] = TAG.LOSSY_KEY;
      at = this.#write(lossyKey, at + 1, 0);
    }
    if (typeof value === "string") {
      bytes[at] = TAG.WHOLE_STRING;
      return buffer.writeText(value, at + 1);
    }
    if (typeof value === "number" && Object.is(value >>> 0, value)) {
      bytes[at++] = TAG.WHOLE_UINT;
      for (let rest = value; rest > 0; rest >>>= 8) bytes[at++] = rest;
      return at;
    }
    if (!(value instanceof Uint8Array)) return this.#write(value, at, 0);
    buffer.checkCapacity(at + value.length);
    bytes[at] = TAG.WHOLE_BYTES;
    bytes.set(value, at + 1);
    return at + 1 + value.length;
  }

  #write(value: unknown, at: number, depth: number): number {
    this.#buffer.checkCapacity(at);
    switch (typeof value) {
      case "string":
        return this.#writeText(TAG.STRING, value, at);
      case "number":
        return this.#writeNumber(value, at);
      case "boolean":
        return this.#writeTag(value ? TAG.TRUE : TAG.FALSE, at);
      case "undefined":
        return this.#writeTag(TAG.UNDEFINED, at);
      case "bigint":
        return this.#writeText(TAG.BIGINT, value.toString(), at);
      default:
        return value === null ? this.#writeTag(TAG.NULL, at) : this.#writeObject(value, at, depth);
    }
  }

  #writeObject(value: unknown, at: number, depth: number): number {
    checkValueDepth(value, depth);
    if (Array.isArray(value)) return this.#writeElements(TAG.ARRAY, value, at, depth);
    if (isPlainObject(value)) return this.#writeFields(value, at, depth);
    if (value instanceof Decimal) return this.#writeText(TAG.DECIMAL, `${value.unscaled} ${value.scale}`, at);
    if (value instanceof Date) return this.#writeDouble(TAG.DATE, value.getTime(), at);
    if (value instanceof Map) return this.#writeElements(TAG.MAP, [...value].flat(), at, depth);
    if (value instanceof Set) return this.#writeElements(TAG.SET, [...value], at, depth);
    if (!(value instanceof Uint8Array)) throw unserializableValueError(value);
    return this.#writeBytes(value, at);
  }

  #writeElements(tag: number, elements: unknown[], at: number, depth: number): number {
    at = this.#writeTag(tag, at);
    let index = 0;
    try {
      for (; index < elements.length; index++) at = this.#write(elements[index], at, depth + 1);
    } catch (error) {
      throw prependErrorPath(error, tag === TAG.MAP ? index >> 1 : index);
    }
    return this.#writeTag(TAG.END, at);
  }

  #writeFields(object: PlainObject, at: number, depth: number): number {
    const aliases = aliasesOf(object);
    at = aliases === undefined ? this.#writeTag(TAG.OBJECT, at) : this.#writeText(TAG.ALIASED_OBJECT, aliases, at);
    for (const name in object) {
      try {
        at = this.#writeText(TAG.STRING, name, at);
        at = this.#write(object[name], at, depth + 1);
      } catch (error) {
        throw prependErrorPath(error, name);
      }
    }
    return this.#writeTag(TAG.END, at);
  }

  #writeNumber(value: number, at: number): number {
    if (!Object.is(value | 0, value)) return this.#writeDouble(TAG.DOUBLE, value, at);
    if (value >= 0 && value <= 0xff) {
      at = this.#writeTag(TAG.UINT8, at);
      this.#buffer.bytes[at] = value;
      return at + 1;
    }
    at = this.#writeTag(TAG.INT32, at);
    this.#buffer.view.setInt32(at, value);
    return at + 4;
  }

  #writeDouble(tag: number, value: number, at: number): number {
    at = this.#writeTag(tag, at);
    this.#buffer.view.setFloat64(at, value);
    return at + 8;
  }

  /**
   * Writes a tag, a length and the text. The length in bytes is known only once the text is written, so its room is
   * chosen first: one byte is enough for any short string.
   */
  #writeText(tag: number, text: string, at: number): number {
    const buffer = this.#buffer;
    const isShort = text.length <= SHORT_STRING_LENGTH;
    const start = this.#writeTag(tag, at) + (isShort ? 1 : 5);
    const end = buffer.writeText(text, start);
    buffer.bytes[at + 1] = isShort ? end - start : TAG.LONG_LENGTH;
    if (!isShort) buffer.view.setUint32(at + 2, end - start);
    return end;
  }

  #writeBytes(value: Uint8Array, at: number): number {
    const buffer = this.#buffer;
    const start = this.#writeTag(TAG.BYTES, at) + 4;
    buffer.checkCapacity(start + value.length);
    buffer.view.setUint32(at + 1, value.length);
    buffer.bytes.set(value, start);
    return start + value.length;
  }

  #writeTag(tag: number, at: number): number {
    this.#buffer.checkCapacity(at);
    this.#buffer.bytes[at] = tag;
    return at + 1;
  }
}
