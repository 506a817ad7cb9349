// A file's footer, as the columns that can be read from it.

import type { DataType } from "../../model/columns/data-type.ts";
import { plural } from "../../util/text.ts";
import type { OpenInput } from "../input/chunks.ts";
import { checkCodec } from "./compression.ts";
import { inputError, Malformed, Unsupported } from "./errors.ts";
import { keyValuesOf, readFooter } from "./footer.ts";
import { LayoutBuilder, leavesOf, type Layout, type Leaf } from "./layout.ts";
import { JSON_COLUMNS_KEY, type ColumnMetadata, type FileMetadata, type RowGroup } from "./metadata.ts";
import { chunkStartOf } from "./page-reader.ts";
import { pathOf, schemaTreeOf, type SchemaNode } from "./schema-tree.ts";

/** Howdah 0.1.0 wrote through this library, and annotated a column as JSON only for the type `json`. */
const FIRST_RELEASE_WRITER = "hyparquet";

export class ParquetFile {
  readonly input: OpenInput;
  readonly size: number;
  readonly metadata: Record<string, string>;
  /** Those that have rows, each with the offset at which it starts. */
  readonly rowGroups: { group: RowGroup; start: number }[];
  readonly #columns = new Map<string, SchemaNode[]>();
  readonly #layouts: LayoutBuilder;

  static async open(input: OpenInput, size: number): Promise<ParquetFile> {
    try {
      return new ParquetFile(input, size, await readFooter(input, size));
    } catch (error) {
      throw inputError(error, input.path);
    }
  }

  private constructor(input: OpenInput, size: number, footer: FileMetadata) {
    this.input = input;
    this.size = size;
    this.metadata = keyValuesOf(footer);

    const { root, leaves } = schemaTreeOf(footer.schema);
    for (const node of root.children) {
      if (!this.#columns.has(node.name)) this.#columns.set(node.name, []);
      this.#columns.get(node.name)!.push(node);
    }
    const jsonPaths = new Set(this.metadata[JSON_COLUMNS_KEY]?.split("\n"));
    this.#layouts = new LayoutBuilder(
      (leaf) => footer.createdBy === FIRST_RELEASE_WRITER || jsonPaths.has(JSON.stringify(pathOf(leaf))),
    );

    for (const group of footer.rowGroups) checkCounts(group, leaves);
    this.rowGroups = footer.rowGroups
      .filter((group) => group.rowCount > 0)
      .map((group) => ({ group, start: startOf(group, size) }));
  }

  get columnNames(): string[] {
    return [...this.#columns.keys()];
  }

  /** Undefined if there is no such column. Throws UNSUPPORTED if there is one and it cannot be read. */
  layoutOf(name: string, wanted?: DataType): Layout | undefined {
    const [node, namesake] = this.#columns.get(name) ?? [];
    if (!node) return undefined;
    try {
      if (namesake) throw new Unsupported("a name that two columns share");
      const layout = this.#layouts.field(node, name, wanted);
      for (const leaf of leavesOf(layout)) for (const { group } of this.rowGroups) chunkOf(group, leaf);
      return layout;
    } catch (error) {
      throw inputError(error, this.input.path, name);
    }
  }
}

export function chunkOf(group: RowGroup, leaf: Leaf): ColumnMetadata {
  const { metadata, encryption, filePath } = group.columns[leaf.node.columnIndex!]!;
  if (encryption) throw new Unsupported("encryption");
  if (filePath) throw new Unsupported("values that lie in another file");
  if (!metadata) throw new Malformed("a row group has no metadata");
  if (metadata.type !== leaf.physicalType) throw new Malformed("a row group has another type than the schema");
  checkCodec(metadata.codec);
  return metadata;
}

/** This is all that checks the number of rows when no column is read. */
function checkCounts({ columns, rowCount }: RowGroup, leaves: SchemaNode[]): void {
  if (columns.length !== leaves.length)
    throw new Malformed(`a row group has ${plural(columns.length, "column")}, and its schema has ${leaves.length}`);
  if (rowCount < 0) throw new Malformed("a row group's size is negative");
  for (const [index, leaf] of leaves.entries()) {
    const count = columns[index]!.metadata?.valueCount ?? rowCount;
    if (count === rowCount || (leaf.repetitionLevel > 0 && count > rowCount && rowCount > 0)) continue;
    throw new Malformed(
      `its column ${pathOf(leaf).join(".")} has ${plural(count, "value")} for ${plural(rowCount, "row")}`,
    );
  }
}

function startOf({ columns }: RowGroup, fileSize: number): number {
  const chunk = columns.find(({ metadata, filePath }) => metadata && !filePath)?.metadata;
  const start = chunk ? chunkStartOf(chunk) : 0;
  // No split would read such a row group.
  if (start < 0 || start >= fileSize) throw new Malformed("a row group lies outside the file");
  return start;
}
