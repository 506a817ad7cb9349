// A SequenceFile of version 6, which Hadoop has written since 2007. Numbers are big-endian, and texts follow a vint:
//
//     header   "SEQ" 6, key class, value class, compressed?, in blocks?, [codec class], i32 n, 2n texts, 16 sync bytes
//     record   i32 length of both, i32 key length, key, value (compressed alone, if at all)
//     sync     i32 -1, the header's sync bytes. It lies between records now and then, and before every block.
//     block    vint records, then key lengths, keys, value lengths, values: each compressed, after a vint of its size

import { unsupported } from "../../model/errors.ts";
import { CODEC_CLASSES, CODEC_PACKAGE, type Codec, type RecordTypes } from "../../model/record-formats.ts";
import { excerpt } from "../../util/text.ts";
import {
  fromUnicode,
  int32,
  Malformed,
  toUnicode,
  vSized,
  type Bytes,
  type Cursor,
} from "../../records/byte-strings.ts";
import { countAt } from "../typed-bytes/typed-bytes.ts";

export const MAGIC = "SEQ";
export const SYNC_BYTES = 16;
export const SYNC_ESCAPE = -1;
const VERSION = 6;

export interface SequenceHeader {
  types: RecordTypes;
  codec: Codec | null;
  inBlocks: boolean;
  sync: Bytes;
}

/** Text that happens to start with the three letters goes on with no control character. */
export const startsSequenceFile = (start: Bytes): boolean =>
  start.startsWith(MAGIC) && start.charCodeAt(MAGIC.length) < "\t".charCodeAt(0);

export function readHeader(cursor: Cursor, path: string): SequenceHeader {
  cursor.skip(MAGIC.length);
  const version = cursor.byte();
  if (version !== VERSION) {
    throw unsupported(
      `version ${version} of the SequenceFile format, in ${path}`,
      `Have a Hadoop job copy its records, which writes version ${VERSION}.`,
    );
  }
  const types = { key: readClass(cursor), value: readClass(cursor) };
  const [isCompressed, inBlocks] = [cursor.byte(), cursor.byte()];
  if (isCompressed > 1 || inBlocks > isCompressed) throw new Malformed("its kind of compression is wrong");
  const codec = isCompressed ? codecNamed(readClass(cursor), path) : null;
  for (let left = 2 * countAt(cursor); left > 0; left--) cursor.vSized();
  return { types, codec, inBlocks: inBlocks === 1, sync: cursor.take(SYNC_BYTES) };
}

function readClass(cursor: Cursor): string {
  const name = toUnicode(cursor.vSized());
  if (!/^[\p{L}\p{N}_$.[;]+$/u.test(name)) throw new Malformed("the name of a class is wrong");
  return name;
}

function codecNamed(className: string, path: string): Codec {
  const named = Object.entries(CODEC_CLASSES).find(([name]) => CODEC_PACKAGE + name === className);
  if (named) return named[1];
  throw unsupported(
    `the codec ${excerpt(className)} of ${path}`,
    `Have the file written with one of ${Object.keys(CODEC_CLASSES).join(", ")}.`,
  );
}

export function writeHeader({ types, codec, inBlocks, sync }: SequenceHeader): Bytes {
  const codecClass = Object.keys(CODEC_CLASSES).find((name) => CODEC_CLASSES[name] === codec);
  return [
    MAGIC + String.fromCharCode(VERSION),
    vSized(fromUnicode(types.key)),
    vSized(fromUnicode(types.value)),
    String.fromCharCode(Number(codec !== null), Number(inBlocks)),
    codecClass ? vSized(CODEC_PACKAGE + codecClass) : "",
    int32(0),
    sync,
  ].join("");
}
