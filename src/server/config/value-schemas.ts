import { z } from "zod";
import { DURATION_DESCRIPTION, parseDuration, parseSize, SIZE_DESCRIPTION } from "../../util/units.ts";

export function quantitySchema(parse: (text: string) => number | null, form: string) {
  const error = `must be ${form}`;
  return z.string({ error }).transform(parse).pipe(z.number({ error }));
}

export const size = quantitySchema(parseSize, SIZE_DESCRIPTION).pipe(
  z.number().min(1, "must be more than nothing"),
);
export const duration = quantitySchema(parseDuration, DURATION_DESCRIPTION);

/** A group of settings that may be left out or empty. In YAML, a heading with nothing under it is null. */
export const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((value) => value ?? {}, z.strictObject(shape));
