// Reads and writes CSV in the test's own process.

import { RecordReader } from "../../src/formats/input/record-reader.ts";
import { planCsvSplits } from "../../src/formats/csv/splits.ts";
import { createCsvFormatter } from "../../src/formats/csv/writer.ts";
import { wholeFileSplit } from "../../src/formats/streams/split-stream.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { BadRecord } from "../../src/values/bad-record.ts";
import { parseColumns } from "../../src/formats/descriptor/parse-columns.ts";
import { Counters } from "../../src/model/counters.ts";
import { MiB } from "../../src/model/limits.ts";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { sandbox } from "./sandbox.js";
import { readContext } from "./read-context.js";

export const reader = new RecordReader(readContext(new Wasm(MiB, MiB)));

export const fieldsOf = ({ options }) => options.columns && parseColumns(options.columns);

export async function fileWith(content, box = sandbox()) {
  box.write({ data: content });
  return fileStore.stat(box.path("data"));
}

/** In `rows`, a bad record is the text `LINE: REASON REMEDY`. `shown` has skipped lines as `LINE: REASON`. */
export async function readCsv(content, format, splitBytes, box) {
  const file = await fileWith(content, box);
  const splits = splitBytes
    ? await planCsvSplits(reader.opener, file, format.options, fieldsOf(format), splitBytes)
    : [wholeFileSplit(file)];
  const result = { rows: [], skippedLines: 0, shown: [] };
  for (const split of splits) {
    const lineOf = async (recordNumber) => (await reader.locate(split, format, recordNumber)).line;
    await reader.read(split, format, async (batch) => {
      for (const [index, row] of batch.records.entries()) {
        const isBad = row instanceof BadRecord;
        result.rows.push(
          isBad ? `${await lineOf(batch.recordNumberAt(index))}: ${row.message} ${row.remedy}` : row,
        );
      }
      result.skippedLines += batch.skippedLines;
      for (const { recordNumber, reason } of batch.firstSkipped)
        result.shown.push(`${await lineOf(recordNumber)}: ${reason}`);
      return true;
    });
  }
  return result;
}

export const rowsIn = async (...reading) => (await readCsv(...reading)).rows;

/** Rows are lists of values. `names` are those of undeclared columns. */
export function writeCsv(format, rows, { names, escapesFormulas = false, counters = new Counters() } = {}) {
  const formatter = createCsvFormatter(format.options, {
    fields: fieldsOf(format),
    names,
    escapesFormulas,
    counters,
  });
  const header = format.options.header === false ? [] : [formatter.header()];
  return [...header, ...rows.map((values) => formatter.line(values))].map((line) => `${line}\n`).join("");
}
