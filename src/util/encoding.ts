// Turns bytes into text. A byte order mark decides the encoding, or else the name that was given. Nothing is guessed,
// and no second encoding is tried.

/** UTF-32LE comes before UTF-16LE, because its mark starts with the mark of UTF-16LE. */
const BYTE_ORDER_MARKS = [
  { encoding: "utf-8", hex: "efbbbf" },
  { encoding: "utf-32le", hex: "fffe0000" },
  { encoding: "utf-32be", hex: "0000feff" },
  { encoding: "utf-16le", hex: "fffe" },
  { encoding: "utf-16be", hex: "feff" },
];

export const MAX_BOM_BYTES = 4;

/** Returns the byte order mark at the start of a file, if there is one. */
export function findByteOrderMark(start: Buffer): { encoding: string; bytes: number } | undefined {
  const startHex = start.toString("hex", 0, MAX_BOM_BYTES);
  const mark = BYTE_ORDER_MARKS.find(({ hex }) => startHex.startsWith(hex));
  return mark && { encoding: mark.encoding, bytes: mark.hex.length / 2 };
}

/** Returns the encoding of a file that begins with `start`. */
export function chooseEncoding(start: Buffer, namedEncoding = "utf-8"): string {
  return findByteOrderMark(start)?.encoding ?? namedEncoding;
}

/** Returns the standard name of an encoding, such as "windows-1252" for "latin1". Throws if the name is unknown. */
export function standardEncodingName(encoding: string): string {
  return new TextDecoder(encoding).encoding;
}

export interface DecodeOptions {
  /** Whether invalid bytes become U+FFFD, for a caller that then reports their line. By default they throw. */
  replacesInvalidBytes?: boolean;
}

/**
 * Returns a function that decodes a stream chunk by chunk, and drops its byte order mark. An empty chunk ends the
 * stream. Throws if `TextDecoder` does not have the encoding, as with UTF-32.
 */
export function createStreamDecoder(
  encoding: string,
  { replacesInvalidBytes }: DecodeOptions = {},
): (chunk: Uint8Array) => string {
  const decoder = new TextDecoder(encoding, { fatal: !replacesInvalidBytes });
  return (chunk) => decoder.decode(chunk, { stream: chunk.length > 0 });
}

/** Decodes a whole file, and drops its byte order mark. Throws if the encoding is unknown or the bytes are invalid. */
export function decodeText(bytes: Uint8Array, encoding: string, options?: DecodeOptions): string {
  // Unless the bytes are decoded as a stream, some versions of Node read windows-1252 as Latin-1, and lose the euro
  // sign.
  const decode = createStreamDecoder(encoding, options);
  return decode(bytes) + decode(new Uint8Array(0));
}
