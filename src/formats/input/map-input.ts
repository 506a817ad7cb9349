import { streamingInputFormatOf } from "../format-table.ts";
import type { MapInput, MapInputContext } from "../interfaces/map-input.ts";

/** Opens the input of a streaming map task, in the format that its spec names. */
export function openMapInput(context: MapInputContext): Promise<MapInput> {
  return streamingInputFormatOf(context.spec.format).open(context);
}
