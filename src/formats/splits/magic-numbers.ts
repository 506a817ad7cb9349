// Recognises binary files by their first bytes, so that they are not cut into lines of garbage.

import { HowdahError } from "../../model/errors.ts";
import { CODEC_NAMES, CODECS, type Codec } from "../../model/codecs.ts";
import { detectCodecBySuffix, RECOMPRESS_REMEDY } from "../codecs/codec-detection.ts";

/** How much of a file's start the signatures need. A tar header is the longest. */
export const SIGNATURE_BYTES = 512;

interface BinaryFormat {
  /** A noun phrase that follows "The input is". */
  description: string;
  /**
   * A pattern over the file's start in Latin-1. Text may start with a magic number such as PAR1, and Hive separates
   * fields with \x01 to \x03, so each signature continues past such characters into the format's binary header.
   */
  signature: RegExp;
  remedy: string;
  /** Set if Howdah can decompress the format. */
  codec?: Codec;
}

/** Returns no format for a codec that has no magic bytes. */
function supportedCodec(codec: Codec): BinaryFormat[] {
  const { suffix, signature } = CODECS[codec];
  const remedy = `The suffix chooses the decompressor. Rename the file to end in ${suffix}, or read it through a link with such a name.`;
  return signature ? [{ description: `${codec} data`, signature, remedy, codec }] : [];
}

function unsupportedCodec(name: string, signature: RegExp): BinaryFormat {
  return { description: `${name} data`, signature, remedy: RECOMPRESS_REMEDY };
}

function archive(description: string, signature: RegExp): BinaryFormat {
  return { description, signature, remedy: "Unpack it, and give the files that it holds as the input." };
}

function unsupportedFormat(description: string, signature: RegExp): BinaryFormat {
  return { description, signature, remedy: "Export its records as CSV, JSON Lines or Parquet first." };
}

/* oxlint-disable no-control-regex -- Control characters are what tells these formats from text. */
const BINARY_FORMATS: BinaryFormat[] = [
  // A tar file starts with the name of its first entry, which could look like any other signature.
  archive("a tar archive", /^.{257}ustar(\0| {2}\0)|^.{99}\0([0-7 ]{7}\0){3}/s),
  ...CODEC_NAMES.flatMap(supportedCodec),
  unsupportedCodec("LZ4", /^(\x04\x22\x4d|\x02\x21\x4c)\x18/),
  unsupportedCodec("xz", /^\xfd7zXZ\0/),
  unsupportedCodec("LZMA", /^\x5d\0\0..\xff{8}\0/s),
  unsupportedCodec("lzip", /^LZIP\x01.\0/s),
  unsupportedCodec("LZO", /^\x89LZO\0/),
  unsupportedCodec("Snappy", /^(\xff\x06\0\0sNaPpY|\x82SNAPPY\0)/),
  unsupportedCodec("compress (.Z)", /^\x1f\x9d\x90/),
  {
    description: "a zip archive",
    signature: /^(PK\x07\x08)?PK(\x03\x04.[\0\x03]|\x05\x06\0\0)/s,
    remedy: "Unpack it, and give the files that it holds as the input. If it is a spreadsheet, save it as CSV.",
  },
  archive("a 7-Zip archive", /^7z\xbc\xaf\x27\x1c/),
  archive("a RAR archive", /^Rar!\x1a\x07[\0\x01]/),
  {
    description: "a Parquet file",
    signature: /^PAR1\x15[\0-\x06][\x15\x19]/,
    remedy: "Read it in a TypeScript job whose input is parquet().",
  },
  {
    description: "a SequenceFile",
    signature: /^SEQ[\x04-\x06].\w+\.\w/s,
    remedy: "Read it in a streaming job with -inputformat SequenceFileAsTextInputFormat.",
  },
  unsupportedFormat("an Avro file", /^Obj\x01.*(\x16avro\.schema|\x14avro\.codec)/s),
  // The first stripe starts with a compression header, or else with the protobuf message of its row index.
  unsupportedFormat("an ORC file", /^ORC([^\0]\0\0|\n[\x04-\x08]\x12[\x02-\x06]\x08)/),
  unsupportedFormat("an Arrow file", /^ARROW1\0\0/),
  unsupportedFormat("a SQLite database", /^SQLite format 3\0/),
  unsupportedFormat("an Office document, such as an .xls workbook", /^\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1/),
];
/* oxlint-enable no-control-regex */

function detectBinaryFormat(start: Buffer): BinaryFormat | undefined {
  const bytes = start.toString("latin1", 0, SIGNATURE_BYTES);
  return BINARY_FORMATS.find(({ signature }) => signature.test(bytes));
}

/** Throws if a file that is to be read as text is in a binary format. `start` is its first bytes, decompressed. */
export function rejectBinaryFormat(path: string, start: Buffer): void {
  const format = detectBinaryFormat(start);
  if (!format) return;
  const outerCodec = detectCodecBySuffix(path);
  let wrapping = "";
  if (outerCodec) wrapping = ` inside ${outerCodec} data`;
  else if (format.codec) wrapping = " under another suffix";
  const remedy =
    outerCodec && format.codec
      ? `It was compressed twice. Decompress it once, to a name that ends in ${CODECS[format.codec].suffix}.`
      : format.remedy;
  throw new HowdahError("INPUT_ENCODING", `The input ${path} is ${format.description}${wrapping}, not text.`, {
    remedy,
  });
}

/** Throws if a file whose suffix names `codec` is in another known format. `start` is its first bytes, as stored. */
export function rejectWrongSuffix(path: string, codec: Codec, start: Buffer): void {
  const format = detectBinaryFormat(start);
  if (!format || format.codec === codec) return;
  const message = `The input ${path} is ${format.description}, although its suffix says ${codec}.`;
  throw new HowdahError("INPUT_CORRUPT", message, {
    remedy: format.codec ? format.remedy : `Remove the suffix from its name. ${format.remedy}`,
  });
}
