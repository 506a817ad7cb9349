// The header of a SequenceFile of version 6, which Hadoop has written since 2007. Numbers are big-endian, and each
// text is preceded by its length as a vint. The whole file is laid out like this:
//
//     header   "SEQ" 6, key class, value class, compressed?, in blocks?, [codec class], i32 n, 2n texts, 16 sync bytes
//     record   i32 length of both, i32 key length, key, value (compressed alone, if at all)
//     sync     i32 -1, the header's sync bytes. A sync precedes every block, and some records.
//     block    vint records, then key lengths, keys, value lengths, values: each compressed, after a vint of its size

import { unsupportedError } from "../../model/errors.ts";
import { CODEC_CLASSES, CODEC_PACKAGE, CODECS, type Codec } from "../../model/codecs.ts";
import type { WritableTypes } from "../../model/record-formats.ts";
import { quoteExcerpt } from "../../util/text.ts";
import {
  fromUnicode,
  int32,
  MalformedDataError,
  toUnicode,
  withVIntLength,
  type ByteString,
  type ByteCursor,
} from "../../records/byte-strings.ts";
import { readCount } from "../typed-bytes/typed-bytes.ts";

export const SEQUENCE_FILE_MAGIC = "SEQ";
export const SYNC_BYTES = 16;
export const SYNC_ESCAPE = -1;
const VERSION = 6;

export interface SequenceFileHeader {
  types: WritableTypes;
  codec: Codec | null;
  /** Whether records are compressed in blocks, as opposed to one by one or not at all. */
  inBlocks: boolean;
  /** The 16 bytes of the file's sync marker. */
  sync: ByteString;
}

/** The version byte after "SEQ" is a control character, which tells a SequenceFile from text that starts with "SEQ". */
export const hasSequenceFileMagic = (start: ByteString): boolean =>
  start.startsWith(SEQUENCE_FILE_MAGIC) && start.charCodeAt(SEQUENCE_FILE_MAGIC.length) < "\t".charCodeAt(0);

export function readSequenceFileHeader(cursor: ByteCursor, path: string): SequenceFileHeader {
  cursor.skip(SEQUENCE_FILE_MAGIC.length);
  const version = cursor.byte();
  if (version !== VERSION) {
    throw unsupportedError(
      `version ${version} of the SequenceFile format, in ${path}`,
      `Have a Hadoop job copy its records, which writes version ${VERSION}.`,
    );
  }
  const types = { key: readClassName(cursor), value: readClassName(cursor) };
  const isCompressed = cursor.byte();
  const inBlocks = cursor.byte();
  if (isCompressed > 1 || inBlocks > isCompressed) throw new MalformedDataError("its kind of compression is wrong");
  const codec = isCompressed ? findCodecByClassName(readClassName(cursor), path) : null;
  // The metadata's names and values are not used.
  for (let left = 2 * readCount(cursor); left > 0; left--) cursor.takeWithVIntLength();
  return { types, codec, inBlocks: inBlocks === 1, sync: cursor.take(SYNC_BYTES) };
}

function readClassName(cursor: ByteCursor): string {
  const name = toUnicode(cursor.takeWithVIntLength());
  if (!/^[\p{L}\p{N}_$.[;]+$/u.test(name)) throw new MalformedDataError("the name of a class is wrong");
  return name;
}

function findCodecByClassName(className: string, path: string): Codec {
  const named = Object.entries(CODEC_CLASSES).find(([name]) => CODEC_PACKAGE + name === className);
  if (named) return named[1];
  throw unsupportedError(
    `the codec ${quoteExcerpt(className)} of ${path}`,
    `Have the file written with one of ${Object.keys(CODEC_CLASSES).join(", ")}.`,
  );
}

export function encodeSequenceFileHeader({ types, codec, inBlocks, sync }: SequenceFileHeader): ByteString {
  return [
    SEQUENCE_FILE_MAGIC + String.fromCharCode(VERSION),
    withVIntLength(fromUnicode(types.key)),
    withVIntLength(fromUnicode(types.value)),
    String.fromCharCode(Number(codec !== null), Number(inBlocks)),
    codec ? withVIntLength(CODEC_PACKAGE + CODECS[codec].hadoopClasses[0]) : "",
    int32(0),
    sync,
  ].join("");
}
