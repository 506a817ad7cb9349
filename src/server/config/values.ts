import { z } from "zod";
import { DURATION_FORM, parseDuration, parseSize, SIZE_FORM } from "../../util/units.ts";

export function quantity(parse: (text: string) => number | null, form: string) {
  const error = `must be ${form}`;
  return z.string({ error }).transform(parse).pipe(z.number({ error }));
}

export const size = quantity(parseSize, SIZE_FORM).pipe(z.number().min(1, "must be more than nothing"));
export const duration = quantity(parseDuration, DURATION_FORM);

export const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((value) => value ?? {}, z.strictObject(shape));
