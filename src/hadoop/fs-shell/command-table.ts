// The file shell's commands. Their options, their help and docs/reference/hadoop-compatibility.md come from this table.

import { readHadoopOptions } from "../options/parser.ts";
import { parseSynopsis } from "../options/synopsis.ts";

const COPY_FLAGS = "[-f] [-p] [-d] [-t <threads>] [-q <size>]";

/** Each command's synopsis and description. */
export const FS_SHELL_COMMANDS = {
  appendToFile: [
    "[-n] <localsrc> ... <dst>",
    "Appends local files, or stdin for `-`, to a file. On S3 it rewrites the whole file",
  ],
  cat: ["[-ignoreCrc] <src> ...", "Prints files as they are"],
  chgrp: ["[-R] <group> <path> ...", "Changes the group. It has no effect on S3"],
  chmod: ["[-R] <mode> <path> ...", "Changes the mode, given as in `755` or `u+x,go-w`. It has no effect on S3"],
  chown: ["[-R] <owner:group> <path> ...", "Changes the owner, the group or both. It has no effect on S3"],
  copyFromLocal: [`${COPY_FLAGS} [-l] <localsrc> ... [<dst>]`, "Does the same as `-put`"],
  copyToLocal: [`${COPY_FLAGS} [-crc] [-ignoreCrc] <src> ... [<localdst>]`, "Does the same as `-get`"],
  count: ["[-q] [-h] [-v] [-u] [-x] [<path> ...]", "Counts folders, files and bytes. Quotas show as none"],
  cp: [`${COPY_FLAGS} <src> ... <dst>`, "Copies within a store, or between any two"],
  df: ["[-h] [<path> ...]", "Prints the size and the free space of a local or mounted disk"],
  du: [
    "[-s] [-h] [-v] [-x] [<path> ...]",
    "Prints the size of each entry of a folder, or with `-s` the folder's total",
  ],
  dus: ["[-h] [<path> ...]", "Does the same as `-du -s`"],
  expunge: [
    "[-immediate]",
    "Removes what has been in the trash for `fs.trash.interval` since an earlier `-expunge`",
  ],
  find: [
    "[<path> ...] [<expression> ...]",
    "Finds files, with the expressions `-name`, `-iname`, `-a`, `-print` and `-print0`",
  ],
  get: [`${COPY_FLAGS} [-crc] [-ignoreCrc] <src> ... [<localdst>]`, "Copies to local files"],
  getmerge: ["[-nl] [-skip-empty-file] <src> ... <localdst>", "Joins a folder's files in order of name"],
  head: ["<file>", "Prints the first 1024 bytes of a file"],
  help: ["[<command> ...]", "Prints the usage and the description of commands"],
  ls: ["[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [<path> ...]", "Lists files and folders"],
  lsr: ["[-C] [-d] [-h] [<path> ...]", "Does the same as `-ls -R`"],
  mkdir: ["[-p] <path> ...", "Makes folders"],
  moveFromLocal: [
    "[-f] [-p] [-l] [-d] <localsrc> ... [<dst>]",
    "Copies as `-put` does, and then removes the local files",
  ],
  mv: ["<src> ... <dst>", "Moves files within a store. On S3 it copies them and removes the originals"],
  put: [`${COPY_FLAGS} [-l] <localsrc> ... [<dst>]`, "Copies local files, or stdin for `-`, to the destination"],
  rm: [
    "[-f] [-r] [-R] [-skipTrash] [-safely] <src> ...",
    "Removes files, and with `-r` folders. With `-safely`, it asks before it removes many files",
  ],
  rmdir: ["[--ignore-fail-on-non-empty] <dir> ...", "Removes empty folders"],
  rmr: ["[-f] [-skipTrash] <src> ...", "Does the same as `-rm -r`"],
  setrep: [
    "[-R] [-w] <rep> <path> ...",
    "Sets the replication on HDFS, without waiting for it. It has no effect on other stores",
  ],
  stat: [
    "[<format>] <path> ...",
    "Prints a file's attributes, in a format with `%a %A %b %F %g %n %o %r %u %y %Y`",
  ],
  tail: ["[-f] [-s <milliseconds>] <file>", "Prints the last 1024 bytes of a file"],
  test: [
    "[-d] [-e] [-f] [-s] [-w] [-r] [-z] <path>",
    "Tests a path, and exits with 0 if the test holds and 1 if not",
  ],
  text: ["[-ignoreCrc] <src> ...", "Prints compressed files and SequenceFiles as text"],
  touch: ["[-a] [-m] [-t <yyyyMMdd:HHmmss>] [-c] <path> ...", "Makes empty files, or sets their time except on S3"],
  touchz: ["<path> ...", "Makes empty files"],
  usage: ["[<command> ...]", "Prints only the usage of commands"],
} as const satisfies Record<string, readonly [synopsis: string, description: string]>;

export type FsShellCommandName = keyof typeof FS_SHELL_COMMANDS;

export const UNSUPPORTED_FS_SHELL_COMMANDS: Record<string, string> = {
  checksum: "Pipe `-cat` into `sha256sum`.",
  "concat, truncate": "Pipe `-cat` into `-put -f -`.",
  "createSnapshot, deleteSnapshot, renameSnapshot, getfacl, setfacl, getfattr, setfattr":
    "Use the store's own tools.",
  moveToLocal: "Use `-get`, then `-rm`.",
};

/** Ends the command with its usage, and the exit code 255. */
export class FsShellUsageError extends Error {}

export interface CommandArguments {
  /** The options that were given. A flag's value is an empty string. */
  options: Map<string, string>;
  operands: string[];
}

/** As in Hadoop, the options end at the first word that is not an option. */
export function parseCommandArguments(name: FsShellCommandName, words: string[]): CommandArguments {
  const { options: table, minOperands, maxOperands } = parseSynopsis(FS_SHELL_COMMANDS[name][0]);
  // `-cp -p` may be followed by letters for the attributes to preserve.
  if (name === "cp") table.p = { aliases: /^p[topax]+$/ };
  const { options: given, rest } = readHadoopOptions(words, table, "fileShell");
  const options = new Map(given.occurrences.map((option) => [option.name, option.values[0] ?? ""]));
  const operands = toOperands(name, rest);
  if (operands.length < minOperands)
    throw new FsShellUsageError(`Not enough arguments: expected ${minOperands} but got ${operands.length}`);
  if (operands.length > maxOperands)
    throw new FsShellUsageError(`Too many arguments: expected ${maxOperands} but got ${operands.length}`);
  return { options, operands };
}

/** Checks the words that follow the known options, and drops a `--` at their start. */
function toOperands(name: FsShellCommandName, words: string[]): string[] {
  const [first = ""] = words;
  // An expression of `-find`, or a mode such as `-w`, only looks like an option.
  if (name === "find" || (name === "chmod" && /^-[rwxXt]+(,|$)/.test(first))) return words;
  if (first === "--") return words.slice(1);
  if (/^-./.test(first)) throw new FsShellUsageError(`Illegal option ${first}`);
  return words;
}
