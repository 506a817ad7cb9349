// The tables of record formats, with their readers and writers. Each is keyed by a union of kinds, so a new kind does
// not compile until it has a row. A format's code is loaded on first use.

import type { InputFormat, OutputFormat } from "../model/record-formats.ts";
import { discardingSink } from "../records/sources-and-sinks.ts";
import type { Wasm } from "../records/wasm.ts";
import type { FormatKind } from "./descriptor/format.ts";
import type { MapInput, MapInputContext } from "./interfaces/map-input.ts";
import type { PartFileContext, PartFileWriter } from "./interfaces/part-writer.ts";
import type { RecordFormat } from "./interfaces/record-format.ts";
import { openLineInput } from "./text/line-input.ts";
import { createTextPartWriter } from "./text/part-writer.ts";

/** The formats of TypeScript jobs, whose records are JavaScript values. */
const RECORD_FORMATS: Record<FormatKind, () => Promise<RecordFormat>> = {
  lines: async () => (await import("./text/lines-format.ts")).linesFormat,
  jsonLines: async () => (await import("./json-lines/format.ts")).jsonLinesFormat,
  csv: async () => (await import("./csv/format.ts")).csvFormat,
  tsv: async () => (await import("./csv/format.ts")).csvFormat,
  parquet: async () => (await import("./parquet/format.ts")).parquetFormat,
  wholeFiles: async () => (await import("./text/whole-files-format.ts")).wholeFilesFormat,
};

export const loadRecordFormat = (kind: FormatKind): Promise<RecordFormat> => RECORD_FORMATS[kind]();

/** A streaming job's spec names no format for lines of text. */
type TextFormat = { kind: "text" };
const TEXT_FORMAT: TextFormat = { kind: "text" };

export interface StreamingInputFormat<Format> {
  open(context: MapInputContext, format: Format): MapInput | Promise<MapInput>;
  /** Whether a file's suffix is ignored, because the format handles compression itself. */
  compressesInternally?: true;
  /** Whether a record's key is its offset, which is not known in the middle of a compressed file. */
  needsOffsets?: true;
  /** Says why no file in this format can be split, as a sentence without its full stop. Returns null if files can. */
  findUnsplittableReason?(format: Format): string | null;
}

type AnyInputFormat = InputFormat | TextFormat;

/** The input formats of streaming jobs, whose records are pairs of byte strings. */
const STREAMING_INPUT_FORMATS: { [Format in AnyInputFormat as Format["kind"]]: StreamingInputFormat<Format> } = {
  text: { open: openLineInput },
  sequence: {
    open: async (context, { as }) =>
      (await import("./sequence-file/map-input.ts")).openSequenceFileInput(context, as),
    compressesInternally: true,
  },
  auto: {
    open: async (context) => (await import("./sequence-file/map-input.ts")).openAutoInput(context),
  },
  fixed: {
    open: async (context, format) =>
      (await import("./fixed-length/map-input.ts")).openFixedLengthInput(context, format),
    needsOffsets: true,
  },
  marked: {
    open: async (context, format) => (await import("./xml/map-input.ts")).openXmlInput(context, format),
    // If the strings that begin and end a record can overlap, a reader that starts in mid-file cannot tell them apart.
    findUnsplittableReason: ({ begin, end }) =>
      canStartInside(begin, end)
        ? "Records whose begin mark can start inside their end mark cannot be split"
        : null,
  },
  matched: {
    open: async (context, format) => (await import("./xml/map-input.ts")).openXmlInput(context, format),
    // In the middle of a file, nothing says whether a position is inside CDATA.
    findUnsplittableReason: () => "XML that is read with slowmatch cannot be split",
  },
};

function canStartInside(inner: string, outer: string): boolean {
  for (let at = 0; at < outer.length; at++)
    if (outer.startsWith(inner, at) || inner.startsWith(outer.slice(at))) return true;
  return false;
}

/** Returns a format's row of the table, with its functions bound to the format's settings. */
export function streamingInputFormatOf(format: AnyInputFormat = TEXT_FORMAT) {
  const row: StreamingInputFormat<AnyInputFormat> = STREAMING_INPUT_FORMATS[format.kind];
  return {
    open: async (context: MapInputContext) => row.open(context, format),
    compressesInternally: row.compressesInternally ?? false,
    needsOffsets: row.needsOffsets ?? false,
    unsplittableReason: row.findUnsplittableReason?.(format) ?? null,
  };
}

interface StreamingOutputFormat<Format> {
  createWriter(wasm: Wasm, part: PartFileContext, format: Format): Promise<PartFileWriter>;
}

type AnyOutputFormat = OutputFormat | TextFormat;

/** The output formats of streaming jobs. */
const STREAMING_OUTPUT_FORMATS: { [Format in AnyOutputFormat as Format["kind"]]: StreamingOutputFormat<Format> } = {
  text: { createWriter: createTextPartWriter },
  sequence: {
    createWriter: async (wasm, part, format) =>
      (await import("./sequence-file/part-writer.ts")).createSequencePartWriter(wasm, part, format),
  },
  nothing: { createWriter: async (wasm) => ({ sink: discardingSink(wasm) }) },
};

export function createPartFileWriter(wasm: Wasm, part: PartFileContext): Promise<PartFileWriter> {
  const format = part.output.format ?? TEXT_FORMAT;
  const row: StreamingOutputFormat<AnyOutputFormat> = STREAMING_OUTPUT_FORMATS[format.kind];
  return row.createWriter(wasm, part, format);
}
