import { decodeFileAsText } from "../../src/formats/input/decode-as-text.ts";

/** What `hadoop fs -text` makes of a file with these bytes. A read gives at most `readBytes`. */
export async function textOf(path, bytes, readBytes = Infinity) {
  const read = async (into, position) =>
    bytes.copy(into, 0, position, Math.min(position + readBytes, bytes.length));
  const store = { open: async () => ({ read, close: async () => {} }) };
  const pieces = [];
  await decodeFileAsText(store, { path, size: bytes.length }, (piece) => void pieces.push(Buffer.from(piece)));
  return Buffer.concat(pieces);
}
