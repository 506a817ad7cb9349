// Every contender must give the same records, so that no figure comes from a run that did less.

import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";

export function filesOf(output) {
  if (!statSync(output).isDirectory()) return [output];
  return readdirSync(output).flatMap((name) => (/^[._]/.test(name) ? [] : join(output, name)));
}

function forEachLine(path, visit) {
  const fd = openSync(path, "r");
  const buffer = Buffer.allocUnsafe(1 << 20);
  let rest = "";
  for (let length = readSync(fd, buffer); length > 0; length = readSync(fd, buffer)) {
    const lines = (rest + buffer.toString("latin1", 0, length)).split("\n");
    rest = lines.pop();
    lines.forEach(visit);
  }
  closeSync(fd);
  if (rest) throw new Error(`${path} ends in the middle of a line`);
}

// An order says whether two lines may follow one another.
export const byKey = (a, b) => a.slice(0, a.indexOf("\t")) <= b.slice(0, b.indexOf("\t"));

export function byScoreThenName(a, b) {
  const [first, second] = [a, b].map((line) => Number(line.split("\t", 2)[1]));
  return first > second || (first === second && byKey(a, b));
}

/** The number of lines and the sum of their checksums, which is the same in any order and over any files. */
export function fingerprint(files, { normalise = (line) => line, order = null } = {}) {
  let count = 0;
  let sum = 0;
  for (const path of files) {
    let last = null;
    forEachLine(path, (line) => {
      count++;
      sum = (sum + crc32(normalise(line))) % 2 ** 52;
      if (order && last !== null && !order(last, line))
        throw new Error(`${path} is not sorted: ${line} follows ${last}`);
      last = line;
    });
  }
  return `${count} lines, sum ${sum}`;
}

/** Normalises a line of `uniq -c`, which prints the count first, to the other contenders' form, with the count last. */
export function keyThenCount(line) {
  const [, count, key] = /^ *(\d+) (\S+)\s*$/.exec(line) ?? [];
  return key === undefined ? line : `${key}\t${count}`;
}
