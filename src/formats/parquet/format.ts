// The `parquet()` format.

import type { InputFile } from "../../model/attempts/task-work.ts";
import type { RecordFormat } from "../interfaces/record-format.ts";
import { wholeFileSplit } from "../streams/split-stream.ts";
import { planParquetSplits, readParquet, readParquetSchema } from "./reader.ts";

export const parquetFormat: RecordFormat = {
  createReader({ opener, metadataOpener }) {
    const readSchema = (file: InputFile) =>
      metadataOpener.withFile(wholeFileSplit(file), (input) => readParquetSchema(input, file.size));
    return {
      read: (split, _options, fields, onBatch) =>
        opener.withFile(split, (input) => readParquet(input, split, fields, onBatch)),
      planSplits: ({ file, splitBytes }) =>
        opener.withFile(wholeFileSplit(file), (input) => planParquetSplits(input, file, splitBytes)),
      locate: async ({ file }, _options, rowNumber) => ({
        text: `row ${rowNumber} of ${file.path}`,
        line: rowNumber,
      }),
      readSchema,
      async findStoredColumns(file) {
        const { fields } = await readSchema(file);
        return fields.map(({ name }) => name);
      },
    };
  },

  async createRowFileOpener({ options, fields, metadata }) {
    const { createParquetFileOpener } = await import("./writer.ts");
    return createParquetFileOpener(fields, { compress: options.compress, metadata });
  },
};
