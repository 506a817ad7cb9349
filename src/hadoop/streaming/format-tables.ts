// The classes that docs/reference/hadoop-compatibility.md lists, from the code's own tables.

import { CODEC_CLASSES, shortNameOf, WRITABLE } from "../../model/record-formats.ts";
import { INPUT_FORMATS, RECORD_READERS } from "./input-format.ts";
import { COMBINERS, MAPPERS, REDUCERS } from "./library-stages.ts";
import { OUTPUT_FORMATS } from "./output-format.ts";
import { COMPARATORS, PARTITIONERS } from "./shuffle-settings.ts";

export const FORMAT_CLASSES: Record<string, string[]> = {
  "Input formats": Object.keys(INPUT_FORMATS),
  "Record readers": Object.keys(RECORD_READERS),
  Mappers: Object.keys(MAPPERS),
  Combiners: Object.keys(COMBINERS),
  Reducers: Object.keys(REDUCERS),
  Partitioners: Object.keys(PARTITIONERS),
  Comparators: Object.keys(COMPARATORS),
  "Output formats": Object.keys(OUTPUT_FORMATS),
  Codecs: Object.keys(CODEC_CLASSES),
  "Keys and values": Object.values(WRITABLE).map(shortNameOf),
};
