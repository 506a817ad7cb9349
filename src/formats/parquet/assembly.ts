// Record assembly: from the entries of a column's leaves to its nested values.

import type { PlainObject } from "../../values/objects.ts";
import { ValueError, within } from "../../values/value-error.ts";
import type { ColumnReader } from "./column-reader.ts";
import { Malformed } from "./errors.ts";
import { leavesOf, type Layout, type Leaf } from "./layout.ts";

/** Uses up one value's entries. Every leaf's first entry must have this repetition level. */
type Assembler = (repetitionLevel: number) => unknown;
type LayoutOf<Kind> = Layout & { kind: Kind };

const levelsDisagree = () => new Malformed("the levels of nested values contradict one another");

/** A copy of it is quick to fill, and has even a field named `__proto__` as its own. */
export const templateOf = (names: string[]): PlainObject => Object.fromEntries(names.map((name) => [name, null]));

/** Reads one top-level column of a row group. */
export class ColumnAssembler {
  readonly #readers: ReadonlyMap<Leaf, ColumnReader>;
  readonly #layout: Layout;
  readonly #assemble: Assembler;
  /** The first fault in the current row. It is not thrown, since the rest of the row's entries must still be used up. */
  #fault: unknown;

  constructor(layout: Layout, readers: ReadonlyMap<Leaf, ColumnReader>) {
    this.#readers = readers;
    this.#layout = layout;
    this.#assemble = this.#assemblerFor(layout);
  }

  /** The values of the next rows, which the readers have decoded. A wrong one is a `ValueError`. */
  next(rowCount: number): unknown[] {
    if (this.#layout.kind === "leaf") {
      const reader = this.#readers.get(this.#layout)!;
      reader.at += rowCount;
      return reader.values.slice(reader.at - rowCount, reader.at);
    }
    const values: unknown[] = [];
    while (values.length < rowCount) {
      const value = this.#assemble(0);
      values.push(this.#fault ?? value);
      this.#fault = undefined;
    }
    return values;
  }

  #readersOf(layout: Layout): ColumnReader[] {
    return leavesOf(layout).map((leaf) => this.#readers.get(leaf)!);
  }

  #assemblerFor(layout: Layout): Assembler {
    const assemble = this.#nonNullAssemblerFor(layout);
    const readers = this.#readersOf(layout);
    const first = readers[0]!;
    const { definitionLevel } = layout;
    const { optional } = layout.type;
    return (repetitionLevel) => {
      if (first.definitionLevels[first.at]! >= definitionLevel) return assemble(repetitionLevel);
      if (!optional) throw levelsDisagree();
      skipEntry(readers, repetitionLevel, definitionLevel - 1);
      return null;
    };
  }

  #nonNullAssemblerFor(layout: Layout): Assembler {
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

  #leafAssemblerFor(leaf: Leaf): Assembler {
    const reader = this.#readers.get(leaf)!;
    return (repetitionLevel) => {
      if (reader.repetitionLevels[reader.at] !== repetitionLevel) throw levelsDisagree();
      const value = reader.values[reader.at++];
      if (value instanceof ValueError) this.#fault ??= value;
      return value;
    };
  }

  #structAssemblerFor({ fields }: LayoutOf<"struct">): Assembler {
    const template = templateOf(fields.map(({ name }) => name));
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
        const problem = problemOfKey(key, map);
        if (problem) this.#fault ??= within(new ValueError(key, problem), layout.key.path);
        map.set(key, value);
      }
      return map;
    };
  }
}

function problemOfKey(key: unknown, map: Map<unknown, unknown>): string | undefined {
  if (key === null) return "is null";
  if (Object.is(key, -0)) return "would become 0 in a Map";
  return map.has(key) ? "occurs twice in one map" : undefined;
}

/** A null or an empty list has one entry in each leaf below it. */
function skipEntry(readers: ColumnReader[], repetitionLevel: number, definitionLevel: number): void {
  for (const reader of readers) {
    const { at } = reader;
    if (reader.repetitionLevels[at] !== repetitionLevel || reader.definitionLevels[at] !== definitionLevel)
      throw levelsDisagree();
    reader.at++;
  }
}
