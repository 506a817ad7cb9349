// An open Parquet file: its checked footer, and the layouts of the columns that can be read from it.

import type { DataType } from "../../../model/columns/data-type.ts";
import { formatPlural } from "../../../util/text.ts";
import type { OpenInputFile } from "../../streams/split-stream.ts";
import { checkParquetCodec } from "../compression.ts";
import { toParquetInputError, UnsupportedFeatureError } from "../errors.ts";
import { MalformedDataError } from "../../../records/byte-strings.ts";
import { keyValueMetadataOf, readFooter } from "../footer.ts";
import { ColumnLayoutBuilder, leavesOf, type ColumnLayout, type LeafLayout } from "../column-layout.ts";
import { JSON_COLUMNS_KEY, type ColumnMetadata, type FileMetadata, type RowGroup } from "../metadata.ts";
import { chunkStartOf } from "./page-reader.ts";
import { columnPathOf, buildSchemaTree, type SchemaNode } from "../schema-tree.ts";

/**
 * Howdah 0.1.0 wrote Parquet with this library. In its files, every column that is annotated as JSON has type
 * `json`.
 */
const FIRST_RELEASE_WRITER = "hyparquet";

export class ParquetFile {
  readonly input: OpenInputFile;
  readonly size: number;
  readonly metadata: Record<string, string>;
  /** The row groups that have rows, each with the offset at which it starts. */
  readonly rowGroups: { group: RowGroup; start: number }[];
  /** The top-level nodes by name. A name has several nodes only in a malformed file. */
  readonly #columns = new Map<string, SchemaNode[]>();
  readonly #layouts: ColumnLayoutBuilder;

  static async open(input: OpenInputFile, size: number): Promise<ParquetFile> {
    try {
      return new ParquetFile(input, size, await readFooter(input, size));
    } catch (error) {
      throw toParquetInputError(error, input.path);
    }
  }

  private constructor(input: OpenInputFile, size: number, footer: FileMetadata) {
    this.input = input;
    this.size = size;
    this.metadata = keyValueMetadataOf(footer);

    const { root, leaves } = buildSchemaTree(footer.schema);
    for (const node of root.children) {
      const namesakes = this.#columns.get(node.name) ?? [];
      namesakes.push(node);
      this.#columns.set(node.name, namesakes);
    }
    const jsonPaths = new Set(this.metadata[JSON_COLUMNS_KEY]?.split("\n"));
    this.#layouts = new ColumnLayoutBuilder(
      (leaf) => footer.createdBy === FIRST_RELEASE_WRITER || jsonPaths.has(JSON.stringify(columnPathOf(leaf))),
    );

    for (const group of footer.rowGroups) checkCounts(group, leaves);
    this.rowGroups = footer.rowGroups
      .filter((group) => group.rowCount > 0)
      .map((group) => ({ group, start: rowGroupStartOf(group, size) }));
  }

  get columnNames(): string[] {
    return [...this.#columns.keys()];
  }

  /** Returns undefined if there is no such column. Throws UNSUPPORTED if the column exists and cannot be read. */
  buildLayout(name: string, declaredType?: DataType): ColumnLayout | undefined {
    const [node, duplicate] = this.#columns.get(name) ?? [];
    if (!node) return undefined;
    try {
      if (duplicate) throw new UnsupportedFeatureError("a name that two columns share");
      const layout = this.#layouts.buildField(node, name, declaredType);
      // Each chunk is checked here, so that an unreadable column fails before any row is read.
      for (const leaf of leavesOf(layout)) {
        for (const { group } of this.rowGroups) getColumnChunk(group, leaf);
      }
      return layout;
    } catch (error) {
      throw toParquetInputError(error, this.input.path, name);
    }
  }
}

/** Returns the metadata of a leaf's chunk in a row group. Throws if the chunk cannot be read. */
export function getColumnChunk(group: RowGroup, leaf: LeafLayout): ColumnMetadata {
  const { metadata, encryption, filePath } = group.columns[leaf.columnIndex]!;
  if (encryption) throw new UnsupportedFeatureError("encryption");
  if (filePath) throw new UnsupportedFeatureError("values that lie in another file");
  if (!metadata) throw new MalformedDataError("a row group has no metadata");
  if (metadata.type !== leaf.physicalType)
    throw new MalformedDataError("a row group has another type than the schema");
  checkParquetCodec(metadata.codec);
  return metadata;
}

/** Checks a row group's numbers of columns and rows. If a job reads no column, nothing else checks the rows' number. */
function checkCounts({ columns, rowCount }: RowGroup, leaves: SchemaNode[]): void {
  if (columns.length !== leaves.length)
    throw new MalformedDataError(
      `a row group has ${formatPlural(columns.length, "column")}, and its schema has ${leaves.length}`,
    );
  if (rowCount < 0) throw new MalformedDataError("a row group's size is negative");
  for (const [index, leaf] of leaves.entries()) {
    const count = columns[index]!.metadata?.valueCount ?? rowCount;
    if (count === rowCount || (leaf.repetitionLevel > 0 && count > rowCount && rowCount > 0)) continue;
    throw new MalformedDataError(
      `its column ${columnPathOf(leaf).join(".")} has ${formatPlural(count, "value")} for ${formatPlural(rowCount, "row")}`,
    );
  }
}

function rowGroupStartOf({ columns }: RowGroup, fileSize: number): number {
  const chunk = columns.find(({ metadata, filePath }) => metadata && !filePath)?.metadata;
  const start = chunk ? chunkStartOf(chunk) : 0;
  // No split would read such a row group.
  if (start < 0 || start >= fileSize) throw new MalformedDataError("a row group lies outside the file");
  return start;
}
