// A footer stores its schema as a depth-first list of elements. This file builds the tree from that list, and
// builds the list from Howdah's fields.

import type { DataType, SchemaField } from "../../model/columns/data-type.ts";
import { badJobError } from "../../model/errors.ts";
import { MAX_VALUE_DEPTH } from "../../model/limits.ts";
import { UnsupportedFeatureError } from "./errors.ts";
import { MalformedDataError } from "../../records/byte-strings.ts";
import { CONVERTED_TYPE, REPETITION, type SchemaElement } from "./metadata.ts";
import { toStorageType } from "./scalar-types.ts";

/** A list or a map takes two levels of the tree. */
const MAX_TREE_DEPTH = 2 * MAX_VALUE_DEPTH + 1;

export interface SchemaNode {
  name: string;
  element: SchemaElement;
  parent: SchemaNode | undefined;
  children: SchemaNode[];
  /** The number of optional and repeated nodes on the path down to this node, including itself. */
  definitionLevel: number;
  /** The number of repeated nodes on the path down to this node, including itself. */
  repetitionLevel: number;
  /** A leaf's position among a row group's column chunks. Undefined for any other node. */
  columnIndex: number | undefined;
}

export interface SchemaTree {
  root: SchemaNode;
  leaves: SchemaNode[];
}

export const isRepeated = (node: SchemaNode): boolean => node.element.repetition === REPETITION.repeated;

/** Returns the names from the top-level column down to this node. */
export function columnPathOf(node: SchemaNode): string[] {
  const path: string[] = [];
  for (let current = node; current.parent; current = current.parent) path.push(current.name);
  return path.reverse();
}

export function buildSchemaTree(elements: SchemaElement[]): SchemaTree {
  const leaves: SchemaNode[] = [];
  let next = 0;

  function readNode(parent: SchemaNode | undefined, depth: number): SchemaNode {
    const element = elements[next++];
    if (!element) throw new MalformedDataError("its schema is cut short");
    if (depth > MAX_TREE_DEPTH)
      throw new UnsupportedFeatureError(`a column nested deeper than the limit of ${MAX_VALUE_DEPTH}`);
    // The root's repetition means nothing, and writers differ on it.
    const repetition = parent ? (element.repetition ?? REPETITION.required) : REPETITION.required;
    if (repetition < REPETITION.required || repetition > REPETITION.repeated)
      throw new MalformedDataError("its schema has an unknown repetition");
    const isLeaf = parent !== undefined && !element.childCount && element.type !== undefined;
    const node: SchemaNode = {
      name: element.name.toString(),
      element,
      parent,
      children: [],
      definitionLevel: (parent?.definitionLevel ?? 0) + (repetition === REPETITION.required ? 0 : 1),
      repetitionLevel: (parent?.repetitionLevel ?? 0) + (repetition === REPETITION.repeated ? 1 : 0),
      columnIndex: isLeaf ? leaves.length : undefined,
    };
    if (isLeaf) leaves.push(node);
    while (node.children.length < (element.childCount ?? 0)) node.children.push(readNode(node, depth + 1));
    return node;
  }

  const root = readNode(undefined, 0);
  if (next < elements.length) throw new MalformedDataError("its schema has columns that belong nowhere");
  return { root, leaves };
}

/** Returns the schema to write, and the set of its elements that hold the type `json`. */
export function toSchemaElements(fields: SchemaField[]): { elements: SchemaElement[]; json: Set<SchemaElement> } {
  const elements: SchemaElement[] = [{ name: Buffer.from("schema"), childCount: fields.length }];
  const json = new Set<SchemaElement>();

  function add(name: string, type: DataType): void {
    const isOptional = type.optional || type.kind === "null";
    const common = { name: Buffer.from(name), repetition: isOptional ? REPETITION.optional : REPETITION.required };
    if (!name.isWellFormed())
      throw badJobError(`The name ${JSON.stringify(name)} has half of a surrogate pair.`, "Rename the column.");
    if (type.kind === "list") {
      elements.push({ ...common, childCount: 1, convertedType: CONVERTED_TYPE.list, logicalType: { list: {} } });
      elements.push({ name: Buffer.from("list"), repetition: REPETITION.repeated, childCount: 1 });
      add("element", type.element);
    } else if (type.kind === "map") {
      elements.push({ ...common, childCount: 1, convertedType: CONVERTED_TYPE.map, logicalType: { map: {} } });
      elements.push({ name: Buffer.from("key_value"), repetition: REPETITION.repeated, childCount: 2 });
      add("key", type.key);
      add("value", type.value);
    } else if (type.kind === "struct") {
      if (type.fields.length === 0)
        throw badJobError(`Parquet cannot hold ${name}, a struct with no fields.`, 'Give it the type "json".');
      elements.push({ ...common, childCount: type.fields.length });
      for (const field of type.fields) add(field.name, field.type);
    } else {
      const element = { ...common, ...toStorageType(type) };
      elements.push(element);
      if (type.kind === "json") json.add(element);
    }
  }

  for (const field of fields) add(field.name, field.type);
  return { elements, json };
}
