// A column's layout: how its nested type maps to the leaves of the Parquet schema, and what its definition and
// repetition levels mean.

import { isUtf8 } from "node:buffer";
import type { DataType, ScalarType } from "../../model/columns/data-type.ts";
import { assertDefined } from "../../util/assert.ts";
import { UnsupportedFeatureError } from "./errors.ts";
import { MalformedDataError } from "../../records/byte-strings.ts";
import { CONVERTED_TYPE, REPETITION } from "./metadata.ts";
import { toScalarType, byteWidthOf } from "./scalar-types.ts";
import { isRepeated, type SchemaNode } from "./schema-tree.ts";

interface BaseLayout {
  /** The value's path as messages show it, such as `items[].price`. */
  path: string;
  /** The least definition level at which the value is not null. A list or a map has entries from the next level. */
  definitionLevel: number;
}

export interface LeafLayout extends BaseLayout {
  kind: "leaf";
  type: ScalarType & DataType;
  /** The type that the job declares here, if any. */
  declaredType: DataType | undefined;
  node: SchemaNode;
  /** The leaf's position among a row group's column chunks. */
  columnIndex: number;
  physicalType: number;
  /** The size of one value in bytes, or undefined if it varies. */
  width: number | undefined;
}

export type ColumnLayout =
  | LeafLayout
  | (BaseLayout & { kind: "struct"; type: DataType; fields: { name: string; layout: ColumnLayout }[] })
  | (BaseLayout & { kind: "list"; type: DataType; repetitionLevel: number; element: ColumnLayout })
  | (BaseLayout & { kind: "map"; type: DataType; repetitionLevel: number; key: ColumnLayout; value: ColumnLayout });

export function leavesOf(layout: ColumnLayout): LeafLayout[] {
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

const elementTypeOf = (declaredType: DataType | undefined) =>
  declaredType?.kind === "list" ? declaredType.element : undefined;
const isOptional = (node: SchemaNode) => node.element.repetition === REPETITION.optional;

/** Applies Parquet's rules for nested types, including its rules for the shapes that older writers used. */
export class ColumnLayoutBuilder {
  readonly #holdsJsonValues: (leaf: SchemaNode) => boolean;

  /** `holdsJsonValues` tells which of the leaves that are annotated as JSON have the type `json`, and are not text. */
  constructor(holdsJsonValues: (leaf: SchemaNode) => boolean) {
    this.#holdsJsonValues = holdsJsonValues;
  }

  /** With a `declaredType`, the fields of a struct that it does not declare are left out. */
  buildField(node: SchemaNode, path: string, declaredType?: DataType): ColumnLayout {
    if (!isUtf8(node.element.name)) throw new UnsupportedFeatureError("a name that is not UTF-8");
    if (!isRepeated(node)) return this.#buildValue(node, path, declaredType);
    // A repeated field outside a LIST or a MAP is a required list of required elements.
    return toListLayout(node, this.#buildValue(node, `${path}[]`, elementTypeOf(declaredType)), path, false);
  }

  /** Builds the layout of a single occurrence of the node, even if the node is repeated. */
  #buildValue(node: SchemaNode, path: string, declaredType: DataType | undefined): ColumnLayout {
    const { logicalType, convertedType } = node.element;
    if (node.columnIndex !== undefined) return this.#buildLeaf(node, path, declaredType);
    if (logicalType?.variant) throw new UnsupportedFeatureError("the type VARIANT");
    if (logicalType?.list || convertedType === CONVERTED_TYPE.list)
      return this.#buildList(node, path, declaredType);
    if (logicalType?.map || convertedType === CONVERTED_TYPE.map || convertedType === CONVERTED_TYPE.mapKeyValue)
      return this.#buildMap(node, path, declaredType);
    return this.#buildStruct(node, path, declaredType);
  }

  #buildLeaf(node: SchemaNode, path: string, declaredType: DataType | undefined): LeafLayout {
    let scalar = toScalarType(node.element);
    if (scalar.kind === "string" && scalar.annotation === "JSON") {
      const wantsText = declaredType?.kind === "string" && declaredType.annotation === "JSON";
      const wantsValue =
        declaredType !== undefined && declaredType.kind !== "string" && declaredType.kind !== "bytes";
      if (wantsValue || (!wantsText && this.#holdsJsonValues(node))) scalar = { kind: "json" };
    }
    return {
      kind: "leaf",
      type: { ...scalar, optional: isOptional(node) || scalar.kind === "null" },
      declaredType,
      path,
      definitionLevel: node.definitionLevel,
      node,
      columnIndex: assertDefined(node.columnIndex, "a leaf has a column chunk"),
      physicalType: assertDefined(node.element.type, "a leaf has a physical type"),
      width: byteWidthOf(node.element),
    };
  }

  #buildStruct(node: SchemaNode, path: string, declaredType: DataType | undefined): ColumnLayout {
    if (node.children.length === 0) throw new UnsupportedFeatureError("a struct with no fields");
    const declaredFieldTypes = new Map(
      declaredType?.kind === "struct" ? declaredType.fields.map(({ name, type }) => [name, type]) : [],
    );
    const chosen = node.children.filter((child) => declaredFieldTypes.has(child.name));
    // If no field is declared, all are read, because only their levels tell whether the struct is null.
    const fields = (chosen.length > 0 ? chosen : node.children).map((child) => ({
      name: child.name,
      layout: this.buildField(child, `${path}.${child.name}`, declaredFieldTypes.get(child.name)),
    }));
    if (new Set(fields.map(({ name }) => name)).size < fields.length)
      throw new UnsupportedFeatureError("two fields of one name");
    const types = fields.map(({ name, layout }) => ({ name, type: layout.type }));
    const type: DataType = { kind: "struct", fields: types, optional: isOptional(node) };
    return { kind: "struct", type, path, definitionLevel: node.definitionLevel, fields };
  }

  #buildList(node: SchemaNode, path: string, declaredType: DataType | undefined): ColumnLayout {
    const repeated = repeatedChildOf(node);
    const only = repeated.children.length === 1 ? repeated.children[0] : undefined;
    // In the older form with two levels, the repeated node is itself the element.
    const hasTwoLevels = !only || isRepeated(only) || ["array", `${node.name}_tuple`].includes(repeated.name);
    const element = this.#buildValue(hasTwoLevels ? repeated : only, `${path}[]`, elementTypeOf(declaredType));
    return toListLayout(repeated, element, path, isOptional(node));
  }

  #buildMap(node: SchemaNode, path: string, declaredType: DataType | undefined): ColumnLayout {
    const repeated = repeatedChildOf(node);
    const [keyNode, valueNode] = repeated.children;
    if (!keyNode || repeated.children.length > 2)
      throw new MalformedDataError("a map's entries are not keys and values");
    // A map with no values is a set, which Arrow too reads as a list.
    if (!valueNode)
      return toListLayout(
        repeated,
        this.buildField(keyNode, `${path}[]`, elementTypeOf(declaredType)),
        path,
        isOptional(node),
      );
    const declaredMap = declaredType?.kind === "map" ? declaredType : undefined;
    const key = this.buildField(keyNode, `${path}'s key`, declaredMap?.key);
    const value = this.buildField(valueNode, `${path}[]`, declaredMap?.value);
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
  throw new MalformedDataError("a list or a map does not consist of one repeated field");
}

function toListLayout(repeated: SchemaNode, element: ColumnLayout, path: string, optional: boolean): ColumnLayout {
  return {
    kind: "list",
    type: { kind: "list", element: element.type, optional },
    path,
    definitionLevel: repeated.definitionLevel - 1,
    repetitionLevel: repeated.repetitionLevel,
    element,
  };
}
