import manifest from "../../../package.json" with { type: "json" };
import type { PlainObject } from "../../values/objects.ts";
import type { Field } from "../../model/columns/data-type.ts";
import { badJob } from "../../model/errors.ts";
import { KiB, MiB } from "../../model/limits.ts";
import { ColumnWriter, type RowGroupState } from "./column-writer.ts";
import { loadCompressor, type CodecName, type Compressor } from "./compression.ts";
import { encodeFooter } from "./footer.ts";
import { LayoutBuilder, leavesOf, type Leaf } from "./layout.ts";
import { CODEC, JSON_COLUMNS_KEY, MAGIC, type FileMetadata, type RowGroup } from "./metadata.ts";
import { pathOf, schemaElementsOf, schemaTreeOf } from "./schema-tree.ts";
import { structShredderFor, type Shredder } from "./shredding.ts";

const PAGE_ROWS = 20_000;
const ROW_GROUP_ROWS = 10 * PAGE_ROWS;
/** Before compression. A row group is held in memory until it is complete. */
const ROW_GROUP_BYTES = 64 * MiB;
/** The sizes of pages are checked whenever a row group has grown by this much. */
const SIZE_CHECK_BYTES = 128 * KiB;

export interface ParquetWriterOptions {
  /** Snappy by default. */
  compress?: CodecName;
  /** For the footer's key-value metadata. */
  metadata?: Record<string, string>;
}

export interface ParquetFileWriter {
  /** The row is one that `rowConformerFor` returned for the file's fields. */
  write(row: PlainObject): void;
  finish(): void;
}

/** What all files of one schema share. */
interface FileTemplate {
  leaves: Leaf[];
  shredRow: Shredder;
  codec: number;
  compress: Compressor;
  footer: Omit<FileMetadata, "rowCount" | "rowGroups">;
}

/** Returns a function that opens one file, which costs little. The bytes that `give` gets are never reused. */
export async function parquetWriter(
  fields: Field[],
  { compress = "snappy", metadata = {} }: ParquetWriterOptions = {},
): Promise<(give: (bytes: Uint8Array) => void) => ParquetFileWriter> {
  const { elements, json } = schemaElementsOf(fields);
  const tree = schemaTreeOf(elements);
  const layouts = new LayoutBuilder((leaf) => json.has(leaf.element));
  const columns = tree.root.children.map((node) => ({ name: node.name, layout: layouts.field(node, node.name) }));

  const keyValues = Object.entries(metadata)
    .filter(([key]) => key !== JSON_COLUMNS_KEY)
    .map(([key, value]) => ({ key, value }));
  const jsonPaths = tree.leaves
    .filter((leaf) => json.has(leaf.element))
    .map((leaf) => JSON.stringify(pathOf(leaf)));
  if (jsonPaths.length > 0) keyValues.push({ key: JSON_COLUMNS_KEY, value: jsonPaths.join("\n") });

  const template: FileTemplate = {
    leaves: columns.flatMap(({ layout }) => leavesOf(layout)),
    shredRow: structShredderFor(columns),
    codec: CODEC[compress],
    compress: await loadCompressor(compress),
    footer: {
      version: 1,
      schema: elements,
      keyValues: keyValues.length > 0 ? keyValues : undefined,
      // Java ignores a file's statistics unless this has the form "NAME version X (build Y)".
      createdBy: `howdah version ${manifest.version} (build npm)`,
      columnOrders: tree.leaves.map(() => ({ typeDefined: {} })),
    },
  };
  return (give) => new FileWriter(template, give);
}

interface OpenRowGroup extends RowGroupState {
  writers: ColumnWriter[];
  rowCount: number;
  bytesAtLastCheck: number;
}

class FileWriter implements ParquetFileWriter {
  readonly #template: FileTemplate;
  readonly #give: (bytes: Uint8Array) => void;
  readonly #rowGroups: RowGroup[] = [];
  #group: OpenRowGroup | undefined;
  /** They are given all at once, so that a small file takes one write. */
  #pending: Uint8Array[] = [Buffer.from(MAGIC)];
  #offset = MAGIC.length;

  constructor(template: FileTemplate, give: (bytes: Uint8Array) => void) {
    this.#template = template;
    this.#give = give;
  }

  write(row: PlainObject): void {
    this.#group ??= this.#openRowGroup();
    const group = this.#group;
    this.#template.shredRow(row, 0, group.writers);
    group.rowCount++;
    if (group.rowCount === ROW_GROUP_ROWS || group.bytes >= ROW_GROUP_BYTES) {
      this.#finishRowGroup(group);
      this.#givePending();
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
    this.#givePending();
  }

  #openRowGroup(): OpenRowGroup {
    const { leaves, codec, compress } = this.#template;
    if (leaves.length === 0)
      throw badJob("A Parquet file cannot hold a row with no columns.", "Emit rows that have at least one field.");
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

  #givePending(): void {
    const bytes = Buffer.concat(this.#pending);
    this.#pending = [];
    this.#give(bytes);
  }
}
