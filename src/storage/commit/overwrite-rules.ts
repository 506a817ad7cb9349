// What `overwrite` may replace: an earlier job's output, and nothing else.

import { basename } from "node:path";
import { CODEC_SUFFIXES } from "../../model/codecs.ts";
import { HowdahError } from "../../model/errors.ts";
import { BAD_RECORDS_FOLDER } from "../../model/spec.ts";
import type { OutputInventory } from "../output-inventory.ts";

import { SUCCESS_MARKER } from "../output-layout.ts";

const FORMAT_SUFFIXES = [".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".orc", ".avro", ".seq"];
/** Suffixes that Hadoop and Spark give to compressed files, and Howdah does not. */
const FOREIGN_CODEC_SUFFIXES = [".zlib", ".zstd", ".lzo", ".lzo_deflate", ".xz"];
/** Only formats and codecs count as suffixes, so that a user's `part-00000.bak` is not taken for a part file. */
const PART_SUFFIX = [...FORMAT_SUFFIXES, ...CODEC_SUFFIXES, ...FOREIGN_CODEC_SUFFIXES]
  .join("|")
  .replaceAll(".", "\\.");
/** Spark adds its job's id and a file's number. */
const SPARK_PART_SUFFIX = String.raw`-[\da-f-]{36}(_\d+)?([-.]c\d+)?`;
/** Matches names such as `part-00000.gz`, `part-r-00000` and, from MultipleOutputs, `errors-m-00003`. */
const PART_NAME = new RegExp(String.raw`^(part|\w+-[mr])-\d{5,}(${SPARK_PART_SUFFIX})?(${PART_SUFFIX})*$`);
const PARTITION_FOLDERS = /^([^/=]+=[^/]*\/)+/;
const MAP_FILE_MEMBER = /\/(data|index)$/;
const BAD_RECORDS_FILE = new RegExp(String.raw`^${BAD_RECORDS_FOLDER}/map-\d{5,}\.jsonl$`);
/** Parquet's summary files, and the job history that Hadoop 1 left in an output folder. */
const OTHER_MARKER_NAMES = /^(_metadata|_common_metadata|_logs\/history\/[^/]*job_\d+_\d+[^/]*)$/;

/** Whether a file's name is one that Howdah, Hadoop or Spark gives to a part or a marker. */
function isStandardOutputName(name: string): boolean {
  const partName = name.replace(PARTITION_FOLDERS, "").replace(MAP_FILE_MEMBER, "");
  return PART_NAME.test(partName) || BAD_RECORDS_FILE.test(name) || OTHER_MARKER_NAMES.test(name);
}

export function notReplaceableError(output: string, reason: string): HowdahError {
  return new HowdahError("OUTPUT_PROTECTED", `--overwrite will not replace ${output}: ${reason}.`, {
    remedy: "Choose another output folder, or remove this one yourself if you no longer need it.",
  });
}

/** Returns the files that no job wrote. Without a record, only a file's name can show that a job wrote it. */
export function findUserFiles({ owner, files }: Pick<OutputInventory, "owner" | "files">): string[] {
  const recorded = new Set(files.filter(({ isRecorded }) => isRecorded).map(({ name }) => name));
  const isJobFile = (name: string) =>
    name === SUCCESS_MARKER || (owner === null ? isStandardOutputName(name) : recorded.has(name));
  // Hadoop leaves a checksum beside each file, and macOS leaves its view settings in each folder.
  const isByproduct = (name: string) =>
    basename(name) === ".DS_Store" || isJobFile(name.replace(/(?<=^|\/)\.([^/]+)\.crc$/, "$1"));
  return files.map(({ name }) => name).filter((name) => !isJobFile(name) && !isByproduct(name));
}

export function checkIsJobOutput(output: string, inventory: OutputInventory): void {
  if (inventory.enclosingOutput !== null)
    throw notReplaceableError(output, `it is a part of another job's output, ${inventory.enclosingOutput}`);
  const [name] = findUserFiles(inventory);
  if (name === undefined) return;
  const reason =
    inventory.owner === null
      ? "which is not a part file, and no record says that a job wrote it"
      : "which the output's record does not list, or which has changed since its job wrote it";
  throw new HowdahError(
    "OUTPUT_PROTECTED",
    `--overwrite will not replace ${output}: it holds ${name}, ${reason}.`,
    {
      remedy: "Move that file away, choose another output folder, or remove this one if you no longer need it.",
    },
  );
}
