// Types that let the compiler check whether one job of a pipeline can read another's output. Only a certain mismatch
// is an error, so whatever is not known is assumed to fit. This file has no code that runs.

import type { FormatKind, FormatVariant, WholeFile } from "../formats/descriptor/format.ts";
import type { Decimal } from "../values/decimal.ts";

/** Lines of a key, a tab and a value. Other lines may be anything, JSON and CSV included. */
type PairLines = "lines of keys and values";

/** The format and record type of an input or an output. A union of variants means that the format is not known. */
export type FormattedRecords<Variant, Row> = { format: Variant; record: Row };

/** The formats of a job of which only the record types are known. */
export type UnknownJobFormats<In, Out> = {
  input: FormattedRecords<FormatVariant, In>;
  output: FormattedRecords<FormatVariant, Out>;
};

/** Without a `reduce`, a keyed job writes the pairs that it emits. `Field` is the union of its definition's fields. */
export type WritesPairs<Field, V> = [Extract<Field, "reduce" | "flushReduce">] extends [never]
  ? [V] extends [never]
    ? false
    : true
  : false;

/** What a job reads and writes. A format that its definition does not name is `lines()`. */
export type JobFormats<Field, K, V, Input, Inputs, Output, ReadBack> = {
  input: "input" extends Field ? Input : FormattedRecords<"lines", string>;
  inputs: Inputs;
  output: OutputOf<
    "output" extends Field ? Output : FormattedRecords<"lines", string>,
    ReadBack,
    WritesPairs<Field, V>,
    K,
    V
  >;
} & {};

type OutputOf<Output, ReadBack, IsPairs, K, V> =
  Output extends FormattedRecords<infer Variant, infer Row>
    ? [Variant] extends ["lines"]
      ? FormattedRecords<
          [IsPairs, undefined extends V ? true : false] extends [true, false] ? PairLines : "lines",
          string
        >
      : [Variant] extends [`${string} with columns`]
        ? FormattedRecords<Variant, ReadBack>
        : [IsPairs, HasKnownFields<Row>] extends [true, false]
          ? FormattedRecords<Variant, PairRecord<Variant, K, V>>
          : FormattedRecords<Variant, Row>
    : never;

type PairRecord<Variant, K, V> = Variant extends "jsonLines" ? { key: K; value: V } : PairRow<KeyColumns<K>, V>;

/**
 * A pair's row has the columns of its key, and then the value's own fields, unless one has the name of a key column.
 */
type PairRow<Keys, V> = unknown extends V
  ? unknown
  : HasKnownFields<V> extends true
    ? [keyof Keys & keyof V] extends [never]
      ? Keys & V
      : Keys & { value: V }
    : string extends keyof V
      ? unknown
      : Keys & { value: V } & (V extends NotRow ? unknown : V);

/** The column number of each part of a tuple key, by the part's index. The columns of longer tuples are not checked. */
type PartNumbers = ["1", "2", "3", "4", "5", "6", "7", "8"];

type KeyColumns<K> = K extends readonly unknown[]
  ? `${K["length"]}` extends PartNumbers[number]
    ? { [Index in keyof K & keyof PartNumbers & `${number}` as `key_${PartNumbers[Index]}`]: K[Index] }
    : Record<string, unknown>
  : { key: K };

type Primitive = string | number | bigint | boolean | null | undefined;
type NotRow = Primitive | Decimal | Date | Uint8Array | readonly unknown[] | ReadonlySet<unknown>;

/** The fields of any member of a union. */
type FieldsOf<Row> = Row extends unknown ? keyof Row : never;

/** Whether a type is a row with a known set of fields. */
type HasKnownFields<Row> = [Extract<Row, NotRow | ReadonlyMap<unknown, unknown>>] extends [never]
  ? [FieldsOf<Row>] extends [never]
    ? false
    : string extends FieldsOf<Row>
      ? false
      : true
  : false;

type Headerless = `${"csv" | "tsv"} without a header`;
type AnyJsonLines = "jsonLines" | "jsonLines with columns";
type AnyParquet = "parquet" | "parquet with columns";

/** The variants that can read what a variant wrote. `csv()` finds its delimiter, so it reads tabs too. */
type ReadersOf<Writer> = Writer extends AnyParquet
  ? AnyParquet | "wholeFiles"
  : | "lines"
    | "wholeFiles"
    | Headerless
    | (Writer extends AnyJsonLines | "lines" ? AnyJsonLines : never)
    | (Writer extends "lines" | `${"csv" | "tsv"}${string}` ? "csv" : never)
    | (Writer extends "lines" | `tsv${string}` ? "tsv" : never);

/** Why a job's input cannot read a step's output, or `never` if it may. */
export type FormatMismatch<Output, Input> = [Output, Input] extends [
  FormattedRecords<infer Writer extends string, infer Written>,
  FormattedRecords<infer Reader extends string, infer Read>,
]
  ? [PossibleReaders<Reader, Read> & ReadersOf<Writer>] extends [never]
    ? `The step writes ${Writer}, which the job cannot read ${FormatKind extends Reader ? "with its input" : `as ${Reader}`}.`
    : [Reader] extends [Headerless | "wholeFiles"]
      ? never
      : [HasKnownFields<Written>, HasKnownFields<Read>, WholeFile extends Read ? true : false] extends [
            true,
            true,
            false,
          ]
        ? RowMismatch<Writer, Written, Reader, Read>
        : never
  : never;

/** Where type arguments hide a job's format, a record that is a string still rules out the formats that give rows. */
type PossibleReaders<Reader, Read> = [Read] extends [string]
  ? Extract<Reader, "lines" | "jsonLines"> extends never
    ? Reader
    : Extract<Reader, "lines" | "jsonLines">
  : Reader;

/** A reader that expects a union of rows fits if any one of them does. */
type RowMismatch<Writer, Written, Reader, Read> = true extends (
  Read extends unknown ? ([FieldMismatches<Writer, Written, Reader, Read>] extends [never] ? true : false) : never
)
  ? never
  : FieldMismatches<Writer, Written, Reader, Read>;

type FieldMismatches<Writer, Written, Reader, Read> = {
  [Name in keyof Read & string]: Name extends FieldsOf<Written>
    ? [Writer, Reader] extends [AnyJsonLines | AnyParquet, "jsonLines" | "parquet"]
      ? TypeMismatch<Name, Written extends unknown ? Written[Name & keyof Written] : never, Read[Name]>
      : never
    : MayBeMissing<Read[Name]> extends true
      ? never
      : MatchesLoosely<Name, Written, Reader> extends true
        ? never
        : `The job reads the field ${Name}, which the step does not write.`;
}[keyof Read & string];

type MayBeMissing<Value> = null extends Value ? true : undefined extends Value ? true : false;

/** In a CSV header, a name matches whatever its case, spaces, dots, dashes and underscores. */
type MatchesLoosely<Name, Written, Reader> = [Extract<Reader, "csv" | "tsv">] extends [never]
  ? false
  : LooseName<Name> extends LooseName<FieldsOf<Written>>
    ? true
    : false;

type Without<Text, Part extends string> = Text extends `${infer Start}${Part}${infer End}`
  ? Without<`${Start}${End}`, Part>
  : Text;
type LooseName<Name> = Without<Without<Without<Without<Lowercase<Name & string>, " ">, ".">, "-">, "_">;

/** Only primitives are compared, since a value of another type may be read back in a different form. */
type TypeMismatch<Name extends string, Written, Read> = [NonNullable<Written>] extends [never]
  ? never
  : [Written | Read] extends [Primitive]
    ? [TypeName<Written> & TypeName<Read>] extends [never]
      ? `The job reads the field ${Name} as a ${TypeName<Read>}, and the step writes a ${TypeName<Written>}.`
      : never
    : never;

type TypeName<Value> = Value extends string
  ? "string"
  : Value extends number | bigint
    ? "number"
    : Value extends boolean
      ? "boolean"
      : never;
