// Record assembly, as in the Dremel paper: rebuilds a column's nested values from the entries of its leaves.

import type { PlainObject } from "../../../values/plain-objects.ts";
import { ValueError, prependErrorPath } from "../../../values/value-error.ts";
import { assertDefined } from "../../../util/assert.ts";
import type { ColumnReader } from "./column-reader.ts";
import { MalformedDataError } from "../../../records/byte-strings.ts";
import { leavesOf, type ColumnLayout, type LeafLayout } from "../column-layout.ts";

/**
 * Consumes the entries of one value, and returns the value. Every leaf's first entry must have this repetition
 * level.
 */
type Assembler = (repetitionLevel: number) => unknown;
type LayoutOf<Kind> = ColumnLayout & { kind: Kind };

const inconsistentLevelsError = () => new MalformedDataError("the levels of nested values contradict one another");

/** Returns a row of nulls to copy. A copy is quick to fill, and has even `__proto__` as an own property. */
export const createRowTemplate = (names: string[]): PlainObject =>
  Object.fromEntries(names.map((name) => [name, null]));

/** Reads one top-level column of a row group. */
export class ColumnAssembler {
  readonly #readers: ReadonlyMap<LeafLayout, ColumnReader>;
  readonly #layout: ColumnLayout;
  readonly #assemble: Assembler;
  /**
   * The first error in the current row. It is kept and not thrown, because the row's other entries must be
   * consumed.
   */
  #rowError: unknown;

  constructor(layout: ColumnLayout, readers: ReadonlyMap<LeafLayout, ColumnReader>) {
    this.#readers = readers;
    this.#layout = layout;
    this.#assemble = this.#assemblerFor(layout);
  }

  /**
   * Returns the values of the next rows, which the readers must have decoded. A `ValueError` replaces an invalid
   * value.
   */
  next(rowCount: number): unknown[] {
    if (this.#layout.kind === "leaf") {
      const reader = this.#readerOf(this.#layout);
      reader.at += rowCount;
      return reader.values.slice(reader.at - rowCount, reader.at);
    }
    const values: unknown[] = [];
    while (values.length < rowCount) {
      const value = this.#assemble(0);
      values.push(this.#rowError ?? value);
      this.#rowError = undefined;
    }
    return values;
  }

  #readerOf(leaf: LeafLayout): ColumnReader {
    return assertDefined(this.#readers.get(leaf), "each leaf of a selected column has a reader");
  }

  #readersOf(layout: ColumnLayout): ColumnReader[] {
    return leavesOf(layout).map((leaf) => this.#readerOf(leaf));
  }

  #assemblerFor(layout: ColumnLayout): Assembler {
    const assemble = this.#nonNullAssemblerFor(layout);
    const readers = this.#readersOf(layout);
    const first = readers[0]!;
    const { definitionLevel } = layout;
    const { optional } = layout.type;
    return (repetitionLevel) => {
      if (first.definitionLevels[first.at]! >= definitionLevel) return assemble(repetitionLevel);
      if (!optional) throw inconsistentLevelsError();
      skipEntry(readers, repetitionLevel, definitionLevel - 1);
      return null;
    };
  }

  #nonNullAssemblerFor(layout: ColumnLayout): Assembler {
    switch (layout.kind) {
      case "leaf":
        return this.#leafAssemblerFor(layout);
      case "struct":
        return this.#structAssemblerFor(layout);
      case "list":
        return this.#repeatedAssemblerFor(layout, this.#assemblerFor(layout.element));
      case "map":
        return this.#mapAssemblerFor(layout);
    }
  }

  #leafAssemblerFor(leaf: LeafLayout): Assembler {
    const reader = this.#readerOf(leaf);
    return (repetitionLevel) => {
      if (reader.repetitionLevels[reader.at] !== repetitionLevel) throw inconsistentLevelsError();
      const value = reader.values[reader.at++];
      if (value instanceof ValueError) this.#rowError ??= value;
      return value;
    };
  }

  #structAssemblerFor({ fields }: LayoutOf<"struct">): Assembler {
    const template = createRowTemplate(fields.map(({ name }) => name));
    const members = fields.map(({ name, layout }) => ({ name, assemble: this.#assemblerFor(layout) }));
    return (repetitionLevel) => {
      const struct = { ...template };
      for (const { name, assemble } of members) struct[name] = assemble(repetitionLevel);
      return struct;
    };
  }

  #repeatedAssemblerFor(
    layout: LayoutOf<"list" | "map">,
    assembleElement: Assembler,
  ): (level: number) => unknown[] {
    const readers = this.#readersOf(layout);
    const first = readers[0]!;
    const { definitionLevel, repetitionLevel: ownLevel } = layout;
    return (repetitionLevel) => {
      if (first.definitionLevels[first.at] === definitionLevel) {
        skipEntry(readers, repetitionLevel, definitionLevel);
        return [];
      }
      const elements = [assembleElement(repetitionLevel)];
      while (first.repetitionLevels[first.at] === ownLevel) elements.push(assembleElement(ownLevel));
      return elements;
    };
  }

  #mapAssemblerFor(layout: LayoutOf<"map">): Assembler {
    const assembleKey = this.#assemblerFor(layout.key);
    const assembleValue = this.#assemblerFor(layout.value);
    const assembleEntries = this.#repeatedAssemblerFor(layout, (level) => [
      assembleKey(level),
      assembleValue(level),
    ]);
    return (repetitionLevel) => {
      const map = new Map<unknown, unknown>();
      for (const [key, value] of assembleEntries(repetitionLevel) as [unknown, unknown][]) {
        const problem = findMapKeyProblem(key, map);
        if (problem) this.#rowError ??= prependErrorPath(new ValueError(key, problem), layout.key.path);
        map.set(key, value);
      }
      return map;
    };
  }
}

function findMapKeyProblem(key: unknown, map: Map<unknown, unknown>): string | undefined {
  if (key === null) return "is null";
  if (Object.is(key, -0)) return "would become 0 in a Map";
  return map.has(key) ? "occurs twice in one map" : undefined;
}

/** A null or an empty list has one entry in each leaf below it. */
function skipEntry(readers: ColumnReader[], repetitionLevel: number, definitionLevel: number): void {
  for (const reader of readers) {
    const { at } = reader;
    if (reader.repetitionLevels[at] !== repetitionLevel || reader.definitionLevels[at] !== definitionLevel)
      throw inconsistentLevelsError();
    reader.at++;
  }
}
