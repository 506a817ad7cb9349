import manifest from "../../../package.json" with { type: "json" };
import type { PlainObject } from "../../values/plain-objects.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { badJobError } from "../../model/errors.ts";
import { KiB, MiB } from "../../model/limits.ts";
import { ColumnWriter, type RowGroupState } from "./write/column-writer.ts";
import { loadPageCompressor, type PageCompressor } from "./compression.ts";
import type { ParquetCodec } from "../descriptor/format.ts";
import { encodeFooter } from "./footer.ts";
import { ColumnLayoutBuilder, leavesOf, type LeafLayout } from "./column-layout.ts";
import { PARQUET_CODEC, JSON_COLUMNS_KEY, PARQUET_MAGIC, type FileMetadata, type RowGroup } from "./metadata.ts";
import type { RecordFileOpener, RecordFileWriter } from "../interfaces/record-format.ts";
import { columnPathOf, toSchemaElements, buildSchemaTree } from "./schema-tree.ts";
import { structShredderFor, type Shredder } from "./write/shredding.ts";

const PAGE_ROWS = 20_000;
const ROW_GROUP_ROWS = 10 * PAGE_ROWS;
/** The size of a row group before compression. A row group is held in memory until it is complete. */
const ROW_GROUP_BYTES = 64 * MiB;
/** The sizes of pages are checked whenever a row group has grown by this much. */
const SIZE_CHECK_BYTES = 128 * KiB;

export interface ParquetWriterOptions {
  /** Snappy by default. */
  compress?: ParquetCodec;
  /** Entries for the footer's key-value metadata. */
  metadata?: Record<string, string>;
}

/** What all files of one schema share. */
interface FileTemplate {
  leaves: LeafLayout[];
  shredRow: Shredder;
  codec: number;
  compress: PageCompressor;
  footer: Omit<FileMetadata, "rowCount" | "rowGroups">;
}

/**
 * Returns an opener of Parquet files with these `fields`, to which rows must be conformed. The work that depends only
 * on the schema is done once, so that opening each file is cheap.
 */
export async function createParquetFileOpener(
  fields: SchemaField[],
  { compress = "snappy", metadata = {} }: ParquetWriterOptions = {},
): Promise<RecordFileOpener<PlainObject>> {
  const { elements, json } = toSchemaElements(fields);
  const tree = buildSchemaTree(elements);
  const layouts = new ColumnLayoutBuilder((leaf) => json.has(leaf.element));
  const columns = tree.root.children.map((node) => ({
    name: node.name,
    layout: layouts.buildField(node, node.name),
  }));

  const keyValues = Object.entries(metadata)
    .filter(([key]) => key !== JSON_COLUMNS_KEY)
    .map(([key, value]) => ({ key, value }));
  const jsonPaths = tree.leaves
    .filter((leaf) => json.has(leaf.element))
    .map((leaf) => JSON.stringify(columnPathOf(leaf)));
  if (jsonPaths.length > 0) keyValues.push({ key: JSON_COLUMNS_KEY, value: jsonPaths.join("\n") });

  const template: FileTemplate = {
    leaves: columns.flatMap(({ layout }) => leavesOf(layout)),
    shredRow: structShredderFor(columns),
    codec: PARQUET_CODEC[compress],
    compress: await loadPageCompressor(compress),
    footer: {
      version: 1,
      schema: elements,
      keyValues: keyValues.length > 0 ? keyValues : undefined,
      // Java ignores a file's statistics unless this has the form "NAME version X (build Y)".
      createdBy: `howdah version ${manifest.version} (build npm)`,
      columnOrders: tree.leaves.map(() => ({ typeDefined: {} })),
    },
  };
  return (writeBytes) => new BufferedParquetWriter(template, writeBytes);
}

interface OpenRowGroup extends RowGroupState {
  writers: ColumnWriter[];
  rowCount: number;
  bytesAtLastCheck: number;
}

class BufferedParquetWriter implements RecordFileWriter<PlainObject> {
  readonly #template: FileTemplate;
  readonly #writeBytes: (bytes: Uint8Array) => void;
  readonly #rowGroups: RowGroup[] = [];
  #group: OpenRowGroup | undefined;
  /** The bytes that have not been written yet. They are written together, so that a small file takes one write. */
  #pending: Uint8Array[] = [Buffer.from(PARQUET_MAGIC)];
  #offset = PARQUET_MAGIC.length;

  constructor(template: FileTemplate, writeBytes: (bytes: Uint8Array) => void) {
    this.#template = template;
    this.#writeBytes = writeBytes;
  }

  write(row: PlainObject): void {
    this.#group ??= this.#openRowGroup();
    const group = this.#group;
    this.#template.shredRow(row, 0, group.writers);
    group.rowCount++;
    if (group.rowCount === ROW_GROUP_ROWS || group.bytes >= ROW_GROUP_BYTES) {
      this.#finishRowGroup(group);
      this.#flushPending();
    } else if (group.rowCount % PAGE_ROWS === 0) {
      for (const writer of group.writers) writer.finishPage();
    } else if (group.bytes - group.bytesAtLastCheck >= SIZE_CHECK_BYTES) {
      for (const writer of group.writers) if (writer.isPageFull) writer.finishPage();
      group.bytesAtLastCheck = group.bytes;
    }
  }

  finish(): void {
    if (this.#group) this.#finishRowGroup(this.#group);
    const rowGroups = this.#rowGroups;
    const rowCount = rowGroups.reduce((sum, group) => sum + group.rowCount, 0);
    this.#pending.push(...encodeFooter({ ...this.#template.footer, rowCount, rowGroups }));
    this.#flushPending();
  }

  #openRowGroup(): OpenRowGroup {
    const { leaves, codec, compress } = this.#template;
    if (leaves.length === 0)
      throw badJobError(
        "A Parquet file cannot hold a row with no columns.",
        "Emit rows that have at least one field.",
      );
    const group: OpenRowGroup = { codec, compress, bytes: 0, writers: [], rowCount: 0, bytesAtLastCheck: 0 };
    group.writers = leaves.map((leaf) => new ColumnWriter(leaf, group));
    return group;
  }

  #finishRowGroup({ writers, rowCount }: OpenRowGroup): void {
    const fileOffset = this.#offset;
    const columns = [];
    let uncompressedBytes = 0;
    for (const writer of writers) {
      const { pieces, metadata } = writer.finish(this.#offset);
      // A chunk's own `fileOffset` is deprecated, and the format asks for zero.
      columns.push({ fileOffset: 0, metadata });
      this.#pending.push(...pieces);
      this.#offset += metadata.compressedBytes;
      uncompressedBytes += metadata.uncompressedBytes;
    }
    const compressedBytes = this.#offset - fileOffset;
    this.#rowGroups.push({ columns, uncompressedBytes, rowCount, fileOffset, compressedBytes });
    this.#group = undefined;
  }

  #flushPending(): void {
    const bytes = Buffer.concat(this.#pending);
    this.#pending = [];
    this.#writeBytes(bytes);
  }
}
