// Record shredding, as in the Dremel paper: turns a nested value into entries in its leaves. `../read/assembly.ts` is
// the inverse.

import type { PlainObject } from "../../../values/plain-objects.ts";
import type { ColumnWriter } from "./column-writer.ts";
import { leavesOf, type ColumnLayout } from "../column-layout.ts";

/**
 * Adds a value's entries to the `writers`, one of which belongs to each leaf of the schema. `repetitionLevel` is for
 * the value's first entry in each leaf.
 */
export type Shredder = (value: unknown, repetitionLevel: number, writers: ColumnWriter[]) => void;

function shredderFor(layout: ColumnLayout): Shredder {
  const shred = nonNullShredderFor(layout);
  if (!layout.type.optional) return shred;
  const addNull = nullShredderFor(layout, layout.definitionLevel - 1);
  return (value, repetitionLevel, writers) => {
    if (value === null) addNull(value, repetitionLevel, writers);
    else shred(value, repetitionLevel, writers);
  };
}

/** A null or an empty list has one entry in each leaf below it. */
function nullShredderFor(layout: ColumnLayout, definitionLevel: number): Shredder {
  const columnIndexes = leavesOf(layout).map((leaf) => leaf.columnIndex);
  return (_value, repetitionLevel, writers) => {
    for (const index of columnIndexes) writers[index]!.addNull(repetitionLevel, definitionLevel);
  };
}

function nonNullShredderFor(layout: ColumnLayout): Shredder {
  switch (layout.kind) {
    case "leaf": {
      const index = layout.columnIndex;
      return (value, repetitionLevel, writers) => writers[index]!.addValue(value, repetitionLevel);
    }
    case "struct":
      return structShredderFor(layout.fields);
    case "list":
      return repeatedShredderFor(layout, shredderFor(layout.element));
    case "map": {
      const shredKey = shredderFor(layout.key);
      const shredValue = shredderFor(layout.value);
      return repeatedShredderFor(layout, (entry, repetitionLevel, writers) => {
        const [key, value] = entry as [unknown, unknown];
        shredKey(key, repetitionLevel, writers);
        shredValue(value, repetitionLevel, writers);
      });
    }
  }
}

/** Returns the shredder for a struct, or for a whole row. */
export function structShredderFor(fields: { name: string; layout: ColumnLayout }[]): Shredder {
  const members = fields.map(({ name, layout }) => ({ name, shred: shredderFor(layout) }));
  return (struct, repetitionLevel, writers) => {
    for (const { name, shred } of members) shred((struct as PlainObject)[name], repetitionLevel, writers);
  };
}

function repeatedShredderFor(layout: ColumnLayout & { kind: "list" | "map" }, shredElement: Shredder): Shredder {
  const addEmpty = nullShredderFor(layout, layout.definitionLevel);
  return (elements, repetitionLevel, writers) => {
    let isEmpty = true;
    for (const element of elements as Iterable<unknown>) {
      shredElement(element, isEmpty ? repetitionLevel : layout.repetitionLevel, writers);
      isEmpty = false;
    }
    if (isEmpty) addEmpty(elements, repetitionLevel, writers);
  };
}
