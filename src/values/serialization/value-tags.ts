// The first byte of each encoded value. docs/internals/stored-data.md says what follows each.

/** These three stand only for a whole value, and run to its end. */
export const WHOLE_STRING = 0;
export const WHOLE_UINT = 1;
export const WHOLE_BYTES = 2;
/** Before a whole value: its key, which the key's own bytes do not give back. */
export const LOSSY_KEY = 3;

export const UNDEFINED = 4;
export const NULL = 5;
export const FALSE = 6;
export const TRUE = 7;
export const UINT8 = 8;
export const INT32 = 9;
export const DOUBLE = 10;
export const STRING = 11;
export const BYTES = 12;
export const BIGINT = 13;
export const DECIMAL = 14;
export const DATE = 15;
export const ARRAY = 16;
export const OBJECT = 17;
export const ALIASED_OBJECT = 18;
export const MAP = 19;
export const SET = 20;
export const END = 21;

/** In the place of a one-byte length: four bytes of length follow. */
export const LONG_LENGTH = 255;
