// How a column's type is spread over the leaves of the schema, and which levels mean what.

import { isUtf8 } from "node:buffer";
import type { DataType, ScalarType } from "../../model/columns/data-type.ts";
import { Malformed, Unsupported } from "./errors.ts";
import { CONVERTED, REPETITION } from "./metadata.ts";
import { scalarTypeOf, widthOf } from "./scalar-types.ts";
import { isRepeated, type SchemaNode } from "./schema-tree.ts";

interface Common {
  /** As messages show it, such as `items[].price`. */
  path: string;
  /** The least definition level at which the value is not null. A list or a map has entries from the next level. */
  definitionLevel: number;
}

export interface Leaf extends Common {
  kind: "leaf";
  type: ScalarType & DataType;
  /** The type that the job declares here, if any. */
  wanted: DataType | undefined;
  node: SchemaNode;
  physicalType: number;
  /** See `widthOf`. */
  width: number | undefined;
}

export type Layout =
  | Leaf
  | (Common & { kind: "struct"; type: DataType; fields: { name: string; layout: Layout }[] })
  | (Common & { kind: "list"; type: DataType; repetitionLevel: number; element: Layout })
  | (Common & { kind: "map"; type: DataType; repetitionLevel: number; key: Layout; value: Layout });

export function leavesOf(layout: Layout): Leaf[] {
  switch (layout.kind) {
    case "leaf":
      return [layout];
    case "struct":
      return layout.fields.flatMap((field) => leavesOf(field.layout));
    case "list":
      return leavesOf(layout.element);
    case "map":
      return [...leavesOf(layout.key), ...leavesOf(layout.value)];
  }
}

const elementOf = (wanted: DataType | undefined) => (wanted?.kind === "list" ? wanted.element : undefined);
const isOptional = (node: SchemaNode) => node.element.repetition === REPETITION.optional;

/** Applies the format's rules for nested types, with those for the shapes that older writers used. */
export class LayoutBuilder {
  readonly #holdsJsonValues: (leaf: SchemaNode) => boolean;

  /** `holdsJsonValues` tells which of the leaves that are annotated as JSON have the type `json`, and are not text. */
  constructor(holdsJsonValues: (leaf: SchemaNode) => boolean) {
    this.#holdsJsonValues = holdsJsonValues;
  }

  /** With `wanted`, a struct's other fields are left out. */
  field(node: SchemaNode, path: string, wanted?: DataType): Layout {
    if (!isUtf8(node.element.name)) throw new Unsupported("a name that is not UTF-8");
    if (!isRepeated(node)) return this.#value(node, path, wanted);
    // A repeated field outside a LIST or a MAP is a required list of required elements.
    return listOf(node, this.#value(node, `${path}[]`, elementOf(wanted)), path, false);
  }

  /** One occurrence of the node, also if it is repeated. */
  #value(node: SchemaNode, path: string, wanted: DataType | undefined): Layout {
    const { logicalType, convertedType } = node.element;
    if (node.columnIndex !== undefined) return this.#leaf(node, path, wanted);
    if (logicalType?.variant) throw new Unsupported("the type VARIANT");
    if (logicalType?.list || convertedType === CONVERTED.list) return this.#list(node, path, wanted);
    if (logicalType?.map || convertedType === CONVERTED.map || convertedType === CONVERTED.mapKeyValue)
      return this.#map(node, path, wanted);
    return this.#struct(node, path, wanted);
  }

  #leaf(node: SchemaNode, path: string, wanted: DataType | undefined): Leaf {
    let scalar = scalarTypeOf(node.element);
    if (scalar.kind === "string" && scalar.annotation === "JSON") {
      const wantsText = wanted?.kind === "string" && wanted.annotation === "JSON";
      const wantsValue = wanted !== undefined && wanted.kind !== "string" && wanted.kind !== "bytes";
      if (wantsValue || (!wantsText && this.#holdsJsonValues(node))) scalar = { kind: "json" };
    }
    return {
      kind: "leaf",
      type: { ...scalar, optional: isOptional(node) || scalar.kind === "null" },
      wanted,
      path,
      definitionLevel: node.definitionLevel,
      node,
      physicalType: node.element.type!,
      width: widthOf(node.element),
    };
  }

  #struct(node: SchemaNode, path: string, wanted: DataType | undefined): Layout {
    if (node.children.length === 0) throw new Unsupported("a struct with no fields");
    const wantedTypes = new Map(
      wanted?.kind === "struct" ? wanted.fields.map(({ name, type }) => [name, type]) : [],
    );
    const chosen = node.children.filter((child) => wantedTypes.has(child.name));
    // If none of its fields is wanted, they still tell whether the struct is null.
    const fields = (chosen.length > 0 ? chosen : node.children).map((child) => ({
      name: child.name,
      layout: this.field(child, `${path}.${child.name}`, wantedTypes.get(child.name)),
    }));
    if (new Set(fields.map(({ name }) => name)).size < fields.length)
      throw new Unsupported("two fields of one name");
    const types = fields.map(({ name, layout }) => ({ name, type: layout.type }));
    const type: DataType = { kind: "struct", fields: types, optional: isOptional(node) };
    return { kind: "struct", type, path, definitionLevel: node.definitionLevel, fields };
  }

  #list(node: SchemaNode, path: string, wanted: DataType | undefined): Layout {
    const repeated = repeatedChildOf(node);
    const only = repeated.children.length === 1 ? repeated.children[0] : undefined;
    // In the older form with two levels, the repeated node is itself the element.
    const hasTwoLevels = !only || isRepeated(only) || ["array", `${node.name}_tuple`].includes(repeated.name);
    const element = this.#value(hasTwoLevels ? repeated : only, `${path}[]`, elementOf(wanted));
    return listOf(repeated, element, path, isOptional(node));
  }

  #map(node: SchemaNode, path: string, wanted: DataType | undefined): Layout {
    const repeated = repeatedChildOf(node);
    const [keyNode, valueNode] = repeated.children;
    if (!keyNode || repeated.children.length > 2) throw new Malformed("a map's entries are not keys and values");
    // A map with no values is a set, which Arrow too reads as a list.
    if (!valueNode)
      return listOf(repeated, this.field(keyNode, `${path}[]`, elementOf(wanted)), path, isOptional(node));
    const wantedMap = wanted?.kind === "map" ? wanted : undefined;
    const key = this.field(keyNode, `${path}'s key`, wantedMap?.key);
    const value = this.field(valueNode, `${path}[]`, wantedMap?.value);
    // Some writers mark keys as optional. A key that is null is a bad record all the same.
    const keyType = { ...key.type, optional: false };
    const type: DataType = { kind: "map", key: keyType, value: value.type, optional: isOptional(node) };
    const { repetitionLevel } = repeated;
    return { kind: "map", type, path, definitionLevel: node.definitionLevel, repetitionLevel, key, value };
  }
}

function repeatedChildOf(node: SchemaNode): SchemaNode {
  const [child] = node.children;
  if (child && node.children.length === 1 && isRepeated(child)) return child;
  throw new Malformed("a list or a map does not consist of one repeated field");
}

function listOf(repeated: SchemaNode, element: Layout, path: string, optional: boolean): Layout {
  return {
    kind: "list",
    type: { kind: "list", element: element.type, optional },
    path,
    definitionLevel: repeated.definitionLevel - 1,
    repetitionLevel: repeated.repetitionLevel,
    element,
  };
}
