import { toPartitionPath } from "../rows/hive-partitions.ts";
import { createRowConverter } from "../rows/record-converters.ts";
import { ShapeObserver } from "../rows/shape-observer.ts";
import { createConformer } from "../../values/conform.ts";
import { copyForShuffle } from "../../values/deep-copy.ts";
import { setField, type PlainObject } from "../../values/plain-objects.ts";
import { prependErrorPath } from "../../values/value-error.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { badJobError } from "../../model/errors.ts";
import { hashSchema, inferColumns } from "../../model/columns/infer-columns.ts";
import { mergeShapes, type SchemaInferenceResult } from "../../model/columns/row-shape.ts";
import { storesTypes } from "../descriptor/format-traits.ts";
import type { OutputRow } from "../interfaces/record-format.ts";
import {
  partFileNameOf,
  storedColumnsOf,
  writeParts,
  type OutputContext,
  type OutputWriter,
} from "./output-context.ts";
import { RowSpool } from "./row-spool.ts";

/** A row in the spool: its values by field position, to save encoding the names, or the `cells` of an unnamed row. */
type SpooledRow = unknown[] | { cells: unknown[] };

/** Writes CSV or Parquet with no declared columns. It spools the task's rows, and chooses the columns at its end. */
export class SchemaInferringWriter implements OutputWriter {
  readonly #task: OutputContext;
  readonly #partitionBy: readonly string[];
  readonly #makeRow: ReturnType<typeof createRowConverter>;
  readonly #observer: ShapeObserver;
  readonly #spool: RowSpool;
  readonly #storesTypes: boolean;
  /** The position of each field in a spooled row, in the order in which the task first emitted them. */
  readonly #positions = new Map<string, number>();

  constructor(task: OutputContext) {
    const { format, index, inference } = task;
    this.#task = task;
    this.#partitionBy = format.options.partitionBy ?? [];
    this.#makeRow = createRowConverter(format, undefined);
    this.#storesTypes = storesTypes(format);
    this.#observer = new ShapeObserver(index, inference.input?.fields ?? [], this.#storesTypes);
    this.#spool = new RowSpool(task.spoolPath, (error) => task.files.fail(error));
  }

  write(keyOrRecord: unknown, value: unknown, isPair: boolean): void {
    const row = this.#makeRow(keyOrRecord, value, isPair);
    if (Array.isArray(row)) return this.#spool.add("", { cells: row } satisfies SpooledRow);
    const folders = toPartitionPath(row, this.#partitionBy);
    this.#observer.add(row);
    const values: unknown[] = [];
    for (const name in row) {
      if (!this.#positions.has(name)) this.#positions.set(name, this.#positions.size);
      values[this.#positions.get(name)!] = row[name];
    }
    try {
      this.#spool.add(folders, values);
    } catch (error) {
      // `copyForShuffle` rejects the same values as the spool, and throws an error that names the field.
      copyForShuffle(row);
      throw error;
    }
  }

  async finish(): Promise<SchemaInferenceResult> {
    const { input, shape: givenShape } = this.#task.inference;
    const ownShape = this.#observer.shape;
    if (this.#spool.isEmpty) return this.#finishWithoutRows();
    // The observer has seen nothing if every row was a list of cells.
    if (ownShape.kinds.length === 0) {
      await writeParts(this.#task, [], this.#spool.partitions(), this.#createCellConverter([]));
      return {};
    }
    const shape = givenShape ? mergeShapes(givenShape, ownShape) : ownShape;
    const columns = inferColumns(shape, input?.fields ?? []);
    const stored = storedColumnsOf(this.#task, columns);
    if (stored.length === 0) throw noColumnsError();
    const toRow = this.#storesTypes ? this.#createTypedRowConverter(stored) : this.#createCellConverter(stored);
    await writeParts(this.#task, columns, this.#spool.partitions(), toRow);
    const hasNewShape = !givenShape || hashSchema(shape) !== hashSchema(givenShape);
    return { shape: hasNewShape ? shape : undefined, digest: hashSchema(columns) };
  }

  close(): void {
    this.#spool.close();
  }

  /** The first task writes an empty part with the input's columns, in case no task has any row. */
  async #finishWithoutRows(): Promise<SchemaInferenceResult> {
    const { index, inference } = this.#task;
    const fields = this.#storesTypes ? (inference.input?.fields ?? []) : [];
    if (index > 0 || this.#partitionBy.length > 0 || (this.#storesTypes && fields.length === 0)) return {};
    await writeParts(this.#task, fields, [["", []]]);
    return { emptyPart: partFileNameOf(this.#task) };
  }

  /** A column that only other tasks have emitted gets a position beyond the end of every row. */
  #positionOf(name: string): number {
    return this.#positions.get(name) ?? this.#positions.size;
  }

  #createCellConverter(fields: SchemaField[]): (spooled: unknown) => OutputRow {
    const positions = fields.map(({ name }) => this.#positionOf(name));
    return (spooled) => {
      const row = spooled as SpooledRow;
      return Array.isArray(row) ? positions.map((position) => row[position]) : row.cells;
    };
  }

  #createTypedRowConverter(fields: SchemaField[]): (spooled: unknown) => OutputRow {
    const columns = fields.map(({ name, type }) => ({
      name,
      position: this.#positionOf(name),
      conform: createConformer(type, "inferred"),
    }));
    return (spooled) => {
      const row: PlainObject = {};
      for (const { name, position, conform } of columns) {
        const value = (spooled as unknown[])[position];
        try {
          // Text was checked as it was observed, and parsing a timestamp again would take long.
          setField(row, name, typeof value === "string" ? value : conform(value));
        } catch (error) {
          throw prependErrorPath(error, name);
        }
      }
      return row;
    };
  }
}

function noColumnsError(): Error {
  return badJobError(
    "The output's rows have no fields to write, beside any in `partitionBy`.",
    "Emit rows with at least one other field.",
  );
}
