import { inferColumns } from "../../model/columns/infer-columns.ts";
import type { Format } from "../../formats/descriptor/format.ts";
import { parseColumns } from "../../formats/descriptor/parse-columns.ts";
import type { EmitSink } from "../runtime/emit-guard.ts";
import { copyForShuffle } from "../../values/deep-copy.ts";
import { toJson } from "../../values/json.ts";
import { toPartitionPath } from "../../formats/rows/hive-partitions.ts";
import { createRowConverter, lineConverterFor } from "../../formats/rows/record-converters.ts";
import { hasColumns, infersColumns, storesTypes } from "../../formats/descriptor/format-traits.ts";
import { ShapeObserver } from "../../formats/rows/shape-observer.ts";

/** For `testJob`: throws for the values that a real run could not write in this format, and writes nothing. */
export function createOutputValidator(format: Format<unknown>): Pick<EmitSink, "write"> & { finish(): void } {
  if (!hasColumns(format)) return { write: lineConverterFor(format), finish() {} };
  const rowOf = createRowConverter(format, format.options.columns && parseColumns(format.options.columns));
  const observer = new ShapeObserver(0, [], storesTypes(format));
  return {
    write(keyOrRecord, value, isPair) {
      // A real run spools rows in the shuffle's encoding, which rejects some values.
      const row = copyForShuffle(rowOf(keyOrRecord, value, isPair)) as ReturnType<typeof rowOf>;
      if (Array.isArray(row)) return;
      toPartitionPath(row, format.options.partitionBy ?? []);
      if (infersColumns(format)) observer.add(row);
      if (format.kind === "jsonLines") toJson(row);
    },
    finish() {
      // `inferColumns` throws if some column has no type that holds all of its values.
      inferColumns(observer.shape, []);
    },
  };
}
