// A byte order mark decides a file's encoding, or else the name that was given. Nothing is guessed.

/** UTF-32LE comes before UTF-16LE, whose mark is the start of its own. */
const BYTE_ORDER_MARKS = [
  { encoding: "utf-8", hex: "efbbbf" },
  { encoding: "utf-32le", hex: "fffe0000" },
  { encoding: "utf-32be", hex: "0000feff" },
  { encoding: "utf-16le", hex: "fffe" },
  { encoding: "utf-16be", hex: "feff" },
];

export const MAX_BOM_BYTES = 4;

/** The encoding that the byte order mark at the start of a file stands for, if it has one. */
export function detectBomEncoding(start: Buffer): string | undefined {
  const first = start.toString("hex", 0, MAX_BOM_BYTES);
  return BYTE_ORDER_MARKS.find(({ hex }) => first.startsWith(hex))?.encoding;
}

/** Drops a byte order mark. Throws if the encoding is unknown or the bytes are not valid in it. */
export function decodeText(bytes: Uint8Array, encoding: string): string {
  const decoder = new TextDecoder(encoding, { fatal: true });
  // Without `stream`, some versions of Node read windows-1252 as Latin-1, and lose the euro sign.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}
