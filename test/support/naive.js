// MapReduce done the slow and obvious way, on strings of one character for each byte. It shares no code with the
// engine.

const order = (a, b) => Number(a > b) - Number(a < b);

export function splitRecords(text, delimiter = null) {
  const records = text.split(delimiter ?? /\r\n|\r|\n/);
  if (records.at(-1) === "") records.pop();
  return records;
}

export function splitKey(line, separator, count) {
  const fields = line.split(separator);
  return [fields.slice(0, count).join(separator), fields.slice(count).join(separator)];
}

/** The part of a key that a range names, with the byte that it starts at. Null if the key does not reach it. */
function rangeIn(key, separator, { startField, startByte, endField, endByte }) {
  const fields = key.split(separator);
  const offsetOf = (field) => fields.slice(0, field - 1).join("").length + (field - 1) * separator.length;
  const start = offsetOf(startField) + startByte - 1;
  if (startField > fields.length || start >= key.length) return null;
  const hasEnd = endField > 0 && endField <= fields.length;
  const end = hasEnd ? offsetOf(endField) + (endByte || fields[endField - 1].length) : key.length;
  return { text: key.slice(start, end), first: key[start] };
}

const signed = (character) => (character.charCodeAt(0) << 24) >> 24;

function compareNumbers(a, b) {
  const [x, y] = [a, b].map(({ text }) => /^(-?)(\d*)(?:\.(\d*))?/.exec(text));
  const scale = Math.max(x[3]?.length ?? 0, y[3]?.length ?? 0);
  const [first, second] = [x, y].map(([, sign, whole, fraction = ""]) =>
    BigInt(`${sign}0${whole}${fraction.padEnd(scale, "0")}`),
  );
  if (first !== 0n || second !== 0n) return order(first, second);
  const rank = (range) => signed("-.".includes(range.first) ? "0" : range.first);
  return order(rank(a), rank(b));
}

export function comparatorFor(ordering) {
  if (!ordering) return order;
  return (keyA, keyB) => {
    for (const range of ordering.ranges) {
      const [a, b] = [keyA, keyB].map((key) => rangeIn(key, ordering.separator, range));
      let result = order(a !== null, b !== null);
      if (a && b) result = range.numeric ? compareNumbers(a, b) : order(a.text, b.text);
      if (result !== 0) return range.reverse ? -result : result;
    }
    return 0;
  };
}

export function partitionOf(key, partitioning, reduces) {
  const hashOf = (start, numbers) => numbers.reduce((hash, number) => (Math.imul(31, hash) + number) | 0, start);
  const decoded = Buffer.from(key, "latin1").toString();
  const hashes = {
    bytes: () => hashOf(1, key.split("").map(signed)),
    javaString: () =>
      hashOf(
        0,
        decoded.split("").map((unit) => unit.charCodeAt(0)),
      ),
    ranges() {
      const repaired = Buffer.from(decoded).toString("latin1");
      const texts = partitioning.ranges.map(
        (range) => rangeIn(repaired, partitioning.separator, range)?.text ?? "",
      );
      return hashOf(0, texts.join("").split("").map(signed));
    },
  };
  return (hashes[partitioning.kind]() & 0x7fffffff) % reduces;
}

/** Takes `[key, value]` pairs in input order, and gives each partition's, stably sorted. */
export function shuffle(records, { partitioning, ordering, reduces }) {
  const compare = comparatorFor(ordering);
  const partitions = Array.from({ length: reduces }, () => []);
  for (const record of records) partitions[partitionOf(record[0], partitioning, reduces)].push(record);
  return partitions.map((partition) => partition.toSorted(([a], [b]) => compare(a, b)));
}

export function countGroups(sorted, ordering) {
  const compare = comparatorFor(ordering);
  return sorted.filter(([key], index) => index === 0 || compare(sorted[index - 1][0], key) !== 0).length;
}
