// The first byte of each encoded value. docs/internals/stored-data.md says what follows each.

/** The WHOLE tags are used only for a top-level value, whose data then runs to the end with no length. */
export const WHOLE_STRING = 0;
export const WHOLE_UINT = 1;
export const WHOLE_BYTES = 2;
/**
 * Starts a copy of the record's key, which precedes the value if the key's sortable bytes do not decode to it
 * exactly.
 */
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

/** A one-byte length with this value means that the real length follows in four bytes. */
export const LONG_LENGTH = 255;
