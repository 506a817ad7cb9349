// The `csv()` and `tsv()` formats, which differ only in their default delimiter.

import { getField } from "../../values/plain-objects.ts";
import { detectCodecBySuffix } from "../codecs/codec-detection.ts";
import type { OutputRow, RecordFormat } from "../interfaces/record-format.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { canSplitTextFile, createLineLocator } from "../text/line-based-reader.ts";
import { createTextFileOpener } from "../text/writer.ts";
import { readCsv, readCsvColumnNames } from "./reader.ts";
import { planCsvSplits } from "./splits.ts";
import { createCsvFormatter } from "./writer.ts";

export const csvFormat: RecordFormat = {
  createReader: ({ opener, metadataOpener }) => ({
    read: (split, options, fields, onBatch) => readCsv(opener, metadataOpener, split, options, fields, onBatch),
    async planSplits(request) {
      const { file, options, splitBytes, resolveFields } = request;
      // The plan cuts between records, and a position in decompressed text is not a position in the file.
      const isSplittable = detectCodecBySuffix(file.path) === null && (await canSplitTextFile(opener, request));
      if (!isSplittable) return [wholeFileSplit(file)];
      return planCsvSplits(opener, file, options, await resolveFields(), splitBytes);
    },
    locate: createLineLocator(metadataOpener),
    async readSchema(file, options) {
      const names = await readCsvColumnNames(metadataOpener, file, options);
      return { fields: names.map((name) => ({ name, type: { kind: "string", optional: true } })), metadata: {} };
    },
    findStoredColumns: (file, options, declared) => readCsvColumnNames(metadataOpener, file, options, declared),
  }),

  createRowFileOpener({ options, fields, startsFile, isFinal, counters }) {
    const names = fields.map(({ name }) => name);
    const columns = options.columns ? { fields } : { names };
    const formatter = createCsvFormatter(options, { ...columns, escapesFormulas: isFinal, counters });
    const formatLine = (row: OutputRow) =>
      formatter.line(Array.isArray(row) ? row : names.map((name) => getField(row, name)));
    const hasHeader = startsFile && options.header !== false && names.length > 0;
    return createTextFileOpener(options, formatLine, startsFile, hasHeader ? `${formatter.header()}\n` : "");
  },
};
