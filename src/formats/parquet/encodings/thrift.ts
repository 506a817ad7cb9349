// Thrift's compact protocol, in which Parquet stores its footer and its page headers.

import { ByteBuilder, type ByteReader } from "./bytes.ts";
import { MalformedDataError } from "../../../records/byte-strings.ts";

const WIRE_TYPE = {
  stop: 0,
  true: 1,
  false: 2,
  byte: 3,
  i16: 4,
  i32: 5,
  i64: 6,
  double: 7,
  binary: 8,
  list: 9,
  set: 10,
  map: 11,
  struct: 12,
  uuid: 13,
} as const;
/** A list's header holds any size below this one. For a longer list, the size follows the header. */
const LONG_LIST = 15;
const MAX_FIELD_DELTA = 15;
/** Parquet's own structures are less than ten deep. */
const MAX_SKIPPED_DEPTH = 64;

export interface ThriftType<T> {
  wireType: number;
  read(reader: ByteReader): T;
  write(builder: ByteBuilder, value: T): void;
}

export type ThriftValue<Type> = Type extends ThriftType<infer T> ? T : never;

const integer = (wireType: number): ThriftType<number> => ({
  wireType,
  read: (reader) => reader.zigzag(),
  write: (builder, value) => builder.zigzag(value),
});

export const i32 = integer(WIRE_TYPE.i32);
export const i64 = integer(WIRE_TYPE.i64);

export const i8: ThriftType<number> = {
  wireType: WIRE_TYPE.byte,
  read: (reader) => reader.byte(),
  write: (builder, value) => builder.byte(value),
};

/** A boolean field of a struct. The field's header holds the value, so there is nothing else to read or write. */
export const bool: ThriftType<boolean> = { wireType: WIRE_TYPE.true, read: () => true, write: () => {} };

export const binary: ThriftType<Buffer> = {
  wireType: WIRE_TYPE.binary,
  read: (reader) => reader.take(reader.varint()),
  write(builder, value) {
    builder.varint(value.length);
    builder.append(value);
  },
};

export const string: ThriftType<string> = {
  wireType: WIRE_TYPE.binary,
  read: (reader) => binary.read(reader).toString(),
  write: (builder, value) => binary.write(builder, Buffer.from(value)),
};

/** Marks a field that the reader never needs. Skipping the field saves time and memory. */
export function writeOnly<T>(type: ThriftType<T>): ThriftType<T | undefined> {
  return {
    wireType: type.wireType,
    read(reader) {
      skipValue(reader, type.wireType, 0);
      return undefined;
    },
    write: (builder, value) => type.write(builder, value as T),
  };
}

function readListHeader(reader: ByteReader): { size: number; wireType: number } {
  const header = reader.byte();
  return { size: header >> 4 === LONG_LIST ? reader.varint() : header >> 4, wireType: header & 0xf };
}

export function list<T>(element: ThriftType<T>): ThriftType<T[]> {
  return {
    wireType: WIRE_TYPE.list,
    read(reader) {
      const { size, wireType } = readListHeader(reader);
      if (size > 0 && wireType !== element.wireType) throw new MalformedDataError("a list has the wrong type");
      // Each element takes at least a byte, so a wrong size soon reaches the end.
      const values: T[] = [];
      while (values.length < size) values.push(element.read(reader));
      return values;
    },
    write(builder, values) {
      builder.byte((Math.min(values.length, LONG_LIST) << 4) | element.wireType);
      if (values.length >= LONG_LIST) builder.varint(values.length);
      for (const value of values) element.write(builder, value);
    },
  };
}

interface ThriftField<T, IsRequired extends boolean> {
  id: number;
  type: ThriftType<T>;
  isRequired: IsRequired;
}

export const required = <T>(id: number, type: ThriftType<T>): ThriftField<T, true> => ({
  id,
  type,
  isRequired: true,
});
export const optional = <T>(id: number, type: ThriftType<T>): ThriftField<T, false> => ({
  id,
  type,
  isRequired: false,
});

type ThriftFields = Record<string, ThriftField<unknown, boolean>>;
type StructOf<F extends ThriftFields> = {
  [Name in keyof F as F[Name]["isRequired"] extends true ? Name : never]: ThriftValue<F[Name]["type"]>;
} & { [Name in keyof F]?: ThriftValue<F[Name]["type"]> };

/**
 * A struct or a union. `fields` are in the order of their ids. As in Thrift, an unknown or mistyped field is
 * skipped.
 */
export function struct<F extends ThriftFields>(fields: F): ThriftType<StructOf<F>> {
  const all = Object.entries(fields).map(([name, field]) => ({ name, ...field }));
  const byId = new Map(all.map((field) => [field.id, field]));
  const requiredNames = all.filter((field) => field.isRequired).map((field) => field.name);
  return {
    wireType: WIRE_TYPE.struct,
    read(reader) {
      const value: Record<string, unknown> = {};
      let id = 0;
      for (let header = reader.byte(); header !== WIRE_TYPE.stop; header = reader.byte()) {
        id = header >> 4 === 0 ? reader.zigzag() : id + (header >> 4);
        const wireType = header & 0xf;
        const field = byId.get(id);
        if (field?.type === bool && isBoolean(wireType)) value[field.name] = wireType === WIRE_TYPE.true;
        else if (field?.type.wireType === wireType) value[field.name] = field.type.read(reader);
        else if (!isBoolean(wireType)) skipValue(reader, wireType, 0);
      }
      for (const name of requiredNames)
        if (!(name in value)) throw new MalformedDataError(`the metadata lacks its field ${name}`);
      return value as StructOf<F>;
    },
    write(builder, value) {
      let lastId = 0;
      for (const { name, id, type } of all) {
        const member = (value as Record<string, unknown>)[name];
        if (member === undefined) continue;
        const wireType = member === false ? WIRE_TYPE.false : type.wireType;
        const isNear = id - lastId <= MAX_FIELD_DELTA;
        builder.byte(isNear ? ((id - lastId) << 4) | wireType : wireType);
        if (!isNear) builder.zigzag(id);
        type.write(builder, member);
        lastId = id;
      }
      builder.byte(WIRE_TYPE.stop);
    },
  };
}

export function serializeThrift<T>(type: ThriftType<T>, value: T): Buffer {
  const builder = new ByteBuilder();
  type.write(builder, value);
  return builder.bytes;
}

const isBoolean = (wireType: number) => wireType === WIRE_TYPE.true || wireType === WIRE_TYPE.false;

/** A boolean that reaches this function is an element of a collection, and so has a byte of its own. */
function skipValue(reader: ByteReader, wireType: number, depth: number): void {
  if (depth > MAX_SKIPPED_DEPTH) throw new MalformedDataError("the metadata is nested too deeply");
  switch (wireType) {
    case WIRE_TYPE.true:
    case WIRE_TYPE.false:
    case WIRE_TYPE.byte:
      reader.skip(1);
      return;
    case WIRE_TYPE.i16:
    case WIRE_TYPE.i32:
    case WIRE_TYPE.i64:
      reader.varint();
      return;
    case WIRE_TYPE.double:
      reader.skip(8);
      return;
    case WIRE_TYPE.uuid:
      reader.skip(16);
      return;
    case WIRE_TYPE.binary:
      reader.skip(reader.varint());
      return;
    case WIRE_TYPE.list:
    case WIRE_TYPE.set: {
      const header = readListHeader(reader);
      for (let index = 0; index < header.size; index++) skipValue(reader, header.wireType, depth + 1);
      return;
    }
    case WIRE_TYPE.map: {
      const size = reader.varint();
      const wireTypes = size === 0 ? 0 : reader.byte();
      for (let index = 0; index < size; index++) {
        skipValue(reader, wireTypes >> 4, depth + 1);
        skipValue(reader, wireTypes & 0xf, depth + 1);
      }
      return;
    }
    case WIRE_TYPE.struct:
      for (let header = reader.byte(); header !== WIRE_TYPE.stop; header = reader.byte()) {
        if (header >> 4 === 0) reader.varint();
        if (!isBoolean(header & 0xf)) skipValue(reader, header & 0xf, depth + 1);
      }
      return;
    default:
      throw new MalformedDataError("the metadata has a field of no known type");
  }
}
