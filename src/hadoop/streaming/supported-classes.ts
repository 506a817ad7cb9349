// The classes that docs/reference/hadoop-compatibility.md lists, from the code's own tables.

import { simpleClassName, WRITABLE } from "../../model/record-formats.ts";
import { CODEC_CLASSES } from "../../model/codecs.ts";
import { INPUT_FORMAT_CLASSES, RECORD_READER_CLASSES } from "./input-format.ts";
import { COMBINER_CLASSES, MAPPER_CLASSES, REDUCER_CLASSES } from "./library-stages.ts";
import { OUTPUT_FORMAT_CLASSES } from "./output-format.ts";
import { COMPARATORS, PARTITIONERS } from "./shuffle-settings.ts";

export const SUPPORTED_CLASSES: Record<string, string[]> = {
  "Input formats": Object.keys(INPUT_FORMAT_CLASSES),
  "Record readers": Object.keys(RECORD_READER_CLASSES),
  Mappers: Object.keys(MAPPER_CLASSES),
  Combiners: Object.keys(COMBINER_CLASSES),
  Reducers: Object.keys(REDUCER_CLASSES),
  Partitioners: Object.keys(PARTITIONERS),
  Comparators: Object.keys(COMPARATORS),
  "Output formats": Object.keys(OUTPUT_FORMAT_CLASSES),
  Codecs: Object.keys(CODEC_CLASSES),
  "Keys and values": Object.values(WRITABLE).map(simpleClassName),
};
