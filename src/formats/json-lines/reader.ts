import { BadRecord } from "../../values/bad-record.ts";
import { createRowConformer } from "../../values/conform.ts";
import { parseJson, toJson } from "../../values/json.ts";
import { ValueError } from "../../values/value-error.ts";
import type { SchemaField } from "../../model/columns/data-type.ts";
import { errorMessage } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import type { WasmAddress, Wasm } from "../../records/wasm.ts";
import { RecordBatch } from "../rows/record-batch.ts";
import { invalidUtf8Record, type TextChunk } from "../text/reader.ts";

/** The longest chunk that is scanned for long numbers. A longer chunk takes the slower, exact parser. */
const MAX_SCANNED_BYTES = 256 * KiB;
/** The kernel reads this many bytes at a time, so the scanned text is padded with as many zeros. */
const VECTOR_BYTES = 48;

/** Parses lines with `JSON.parse`, unless a fast scan of their chunk finds a number that might lose digits. */
export class JsonLinesParser {
  readonly #wasm: Wasm;
  readonly #scanAddress: WasmAddress;

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
    this.#scanAddress = wasm.kernels.allocate(MAX_SCANNED_BYTES + VECTOR_BYTES);
  }

  /** `lines` are the lines of `chunk`. A blank line is not a record. */
  parse(lines: string[], chunk: TextChunk, firstLine: number): RecordBatch {
    const batch = new RecordBatch(firstLine);
    const parse: (line: string) => unknown = this.#mayHaveLongNumber(chunk.text) ? parseJson : JSON.parse;
    for (let index = 0; index < lines.length; index++) {
      const line = lines[index]!;
      if (line === "") continue;
      try {
        const isInvalid = chunk.hasInvalidUtf8 && line.includes("\ufffd");
        batch.add(isInvalid ? invalidUtf8Record(line) : parse(line), firstLine + index);
      } catch {
        if (line.trim() !== "") batch.add(parseTrimmed(line), firstLine + index);
      }
    }
    return batch;
  }

  /**
   * Whether the text may have a number that `JSON.parse` would round. The scan sees only the low byte of each
   * character, which may create a false digit, but never hides a real one.
   */
  #mayHaveLongNumber(text: string): boolean {
    if (text.length > MAX_SCANNED_BYTES) return true;
    const space = this.#wasm.view(this.#scanAddress, text.length + VECTOR_BYTES);
    const writtenBytes = space.write(text, "latin1");
    space.fill(0, writtenBytes);
    return this.#wasm.kernels.mayHaveLongNumber(this.#scanAddress, text.length) !== 0;
  }
}

/** Converts each parsed line to the types of the declared columns, or replaces it with a `BadRecord`. */
export function conformJsonLines(batch: RecordBatch, fields: SchemaField[]): void {
  const conform = createRowConformer(fields, "json");
  batch.records = batch.records.map((record) => {
    try {
      return record instanceof BadRecord ? record : conform(record);
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      batch.hasBad = true;
      return new BadRecord(error.reason(), toJson(record), error.remedy);
    }
  });
}

/** Parses a line again without the byte order mark that joining files can leave. Returns a `BadRecord` on failure. */
function parseTrimmed(line: string): unknown {
  try {
    return parseJson(line.trim());
  } catch (error) {
    if (!(error instanceof SyntaxError)) return new BadRecord(errorMessage(error), line);
    const isDocument = /^\s*[[{]\s*$|^\[.*,$/.test(line);
    const remedy = "JSON Lines has one whole value on each line. Read a JSON document with wholeFiles().";
    return new BadRecord(`it is not JSON (${error.message})`, line, isDocument ? remedy : undefined);
  }
}
