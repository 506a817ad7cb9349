// The `jsonLines()` format, in which each line is a JSON value.

import { toJson } from "../../values/json.ts";
import type { RecordFormat } from "../interfaces/record-format.ts";
import { createLineFormatReader } from "../text/line-based-reader.ts";
import { createTextFileOpener } from "../text/writer.ts";
import { conformJsonLines, JsonLinesParser } from "./reader.ts";

export const jsonLinesFormat: RecordFormat = {
  createReader(context) {
    const parser = new JsonLinesParser(context.wasm);
    const reader = createLineFormatReader(context, (lines, chunk, firstLine) =>
      parser.parse(lines, chunk, firstLine),
    );
    return { ...reader, conformBatch: conformJsonLines };
  },
  createRowFileOpener: ({ options, startsFile }) => createTextFileOpener(options, toJson, startsFile),
};
