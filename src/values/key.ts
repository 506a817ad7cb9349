import type { Decimal } from "./decimal.ts";

export type ScalarKey = string | number | bigint | Decimal | boolean | null | Date | Uint8Array;

/** A scalar, or a tuple of keys to any depth. Strings sort by code point, and tuples part by part. */
export type Key = ScalarKey | readonly (ScalarKey | readonly Key[])[];
