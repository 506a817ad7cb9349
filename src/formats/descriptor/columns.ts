// The `columns` of a format, as a job declares them, and the TypeScript types that they give its rows.

import type { Decimal } from "../../values/decimal.ts";

type Digits = "" | "(3)" | "(6)" | "(9)";

type ScalarName =
  | "string"
  | "boolean"
  | "number"
  | "float32"
  | `${"" | "u"}int${8 | 16 | 32 | 64}`
  | `decimal(${number},${number})`
  | "date"
  | `${"time" | "timestamp" | "timestamptz"}${Digits}`
  | "uuid"
  | "bytes"
  | "json";

/** With `?` or `optional`, a value may be null, and a column may be missing. */
export type ColumnType =
  | ScalarName
  | `${ScalarName}?`
  | { readonly list: ColumnType; readonly optional?: boolean }
  | { readonly map: readonly [key: ScalarName, value: ColumnType]; readonly optional?: boolean }
  | { readonly struct: Columns; readonly optional?: boolean };

export interface Columns {
  readonly [name: string]: ColumnType;
}

type ScalarValue<Name> = Name extends "int64" | "uint64"
  ? bigint
  : Name extends "number" | "float32" | `${"" | "u"}int${number}`
    ? number
    : Name extends `decimal${string}`
      ? Decimal
      : Name extends "boolean"
        ? boolean
        : Name extends "bytes"
          ? Uint8Array
          : Name extends "json"
            ? unknown
            : string;

/** The other types that may be written to a column, which converts them without loss or fails. */
type ConvertibleScalar<Name> = Name extends "int64" | "uint64"
  ? number
  : Name extends `decimal${string}`
    ? bigint | number | string
    : Name extends "date" | `timestamptz${Digits}`
      ? Date
      : never;

type ScalarNameOf<Type> = Type extends `${infer Name}?` ? Name : Type;
type Optional = `${string}?` | { readonly optional: true };

/** An `optional` whose type is `boolean` may be true, so it allows null too. */
type NullIfOptional<Type> = Type extends `${string}?`
  ? null
  : "optional" extends keyof Type
    ? true extends Type["optional"]
      ? null
      : never
    : never;

type ReadValue<Type> = ColumnType extends Type ? unknown : RequiredReadValue<Type> | NullIfOptional<Type>;

type RequiredReadValue<Type> = Type extends { list: infer Element }
  ? ReadValue<Element>[]
  : Type extends { map: readonly [infer Key, infer Value] }
    ? Map<ReadValue<Key>, ReadValue<Value>>
    : Type extends { struct: infer Fields }
      ? ReadRow<Fields>
      : ScalarValue<ScalarNameOf<Type>>;

type WrittenValue<Type> = ColumnType extends Type ? unknown : RequiredWrittenValue<Type> | NullIfOptional<Type>;

type RequiredWrittenValue<Type> = Type extends { list: infer Element }
  ? readonly WrittenValue<Element>[]
  : Type extends { map: readonly [infer Key, infer Value] }
    ? | ReadonlyMap<WrittenValue<Key>, WrittenValue<Value>>
      | (Key extends "string" ? { readonly [key: string]: WrittenValue<Value> } : never)
    : Type extends { struct: infer Fields }
      ? WrittenRow<Fields>
      : ScalarValue<ScalarNameOf<Type>> | ConvertibleScalar<ScalarNameOf<Type>>;

/** The `& {}` makes editors and errors show the fields, and not the name of the alias. */
type Flatten<Row> = { [Name in keyof Row]: Row[Name] } & {};

/** A row as a format with these columns reads it. */
export type ReadRow<C> = { -readonly [Name in keyof C]: ReadValue<C[Name]> } & {};

/** A row as `emit` takes it for a format with these columns. An optional column may be left out. */
export type WrittenRow<C> = Flatten<
  { -readonly [Name in keyof C as C[Name] extends Optional ? never : Name]: WrittenValue<C[Name]> } & {
    -readonly [Name in keyof C as C[Name] extends Optional ? Name : never]?: WrittenValue<C[Name]> | undefined;
  }
>;
