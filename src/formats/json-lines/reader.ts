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

/** A longer piece, which has a very long line, is examined line by line. */
const MAX_SCANNED_BYTES = 256 * KiB;
/** The kernel reads this many at a time. */
const VECTOR_BYTES = 48;

export class JsonLinesParser {
  readonly #wasm: Wasm;
  readonly #scanAddress: WasmAddress;

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
    this.#scanAddress = wasm.kernels.allocate(MAX_SCANNED_BYTES + VECTOR_BYTES);
  }

  /** `lines` are those of `piece`. A blank one is no record. */
  parse(lines: string[], chunk: TextChunk, firstLine: number): RecordBatch {
    const batch = new RecordBatch(firstLine);
    const parse: (line: string) => unknown = this.#mayHaveLongNumber(chunk.text) ? parseJson : JSON.parse;
    for (let index = 0; index < lines.length; index++) {
      const line = lines[index]!;
      try {
        if (line !== "")
          batch.add(
            chunk.hasInvalidUtf8 && line.includes("\ufffd") ? invalidUtf8Record(line) : parse(line),
            firstLine + index,
          );
      } catch {
        if (line.trim() !== "") batch.add(parseTrimmed(line), firstLine + index);
      }
    }
    return batch;
  }

  /** Latin-1 keeps the low byte of each character, which can only make a digit of what was none. */
  #mayHaveLongNumber(text: string): boolean {
    if (text.length > MAX_SCANNED_BYTES) return true;
    const space = this.#wasm.view(this.#scanAddress, text.length + VECTOR_BYTES);
    space.fill(0, space.write(text, "latin1"));
    return this.#wasm.kernels.mayHaveLongNumber(this.#scanAddress, text.length) !== 0;
  }
}

/** Brings parsed lines into the forms of their declared columns. */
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

/** Files that were joined end to end have byte order marks inside, which `trim` removes. */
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
