import fc from "fast-check";

/** Options for fast-check with a fixed seed, so that a run can be repeated. Set SEED and RUNS to explore. */
export const seeded = (numRuns) => ({
  seed: Number(process.env.SEED ?? 20_060_401),
  numRuns: numRuns * Number(process.env.RUNS ?? 1),
});

const made = (pieces, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: "max" }).map((parts) => parts.join(""));

/** Each shape of field stresses another part of the sort: low and high bytes, numbers, and long shared prefixes. */
const FIELD_SHAPES = [
  made(["a", "b"], 3),
  made(["\0", "\x01", "\x02", "a", "\x7f", "\x80", "\xc3\xa9", "\xe6\x9d", "\xf0\x9f\x90\x98", "\xff"], 10),
  made(["-", ".", "0", "00", "1", "5", "9", "x"], 6),
  fc.integer({ min: -1000, max: 1000 }).map(String),
  made(["9".repeat(127), "0", "1"], 5),
  made(["https://www.example.com/catalog/", "aaaaaaa", "a", "b"], 7),
];

/** Lists of keys of one to four fields, drawn from a pool so that keys repeat. */
export const keys = (separator, maxLength) =>
  fc
    .subarray(FIELD_SHAPES, { minLength: 1 })
    .chain((shapes) =>
      fc.array(fc.array(fc.oneof(...shapes), { minLength: 1, maxLength: 4 }), {
        minLength: 1,
        maxLength: 120,
        size: "max",
      }),
    )
    .chain((pool) =>
      fc.array(fc.constantFrom(...pool.map((fields) => fields.join(separator))), { maxLength, size: "max" }),
    );

const keyRange = fc.record({
  startField: fc.integer({ min: 1, max: 3 }),
  startByte: fc.constantFrom(1, 1, 1, 2, 9),
  endField: fc.integer({ min: 0, max: 3 }),
  endByte: fc.constantFrom(0, 0, 0, 1, 4),
  numeric: fc.boolean(),
  reverse: fc.boolean(),
});

const keyRanges = (separator) =>
  fc.array(keyRange, { minLength: 1, maxLength: 3 }).map((ranges) => ({ separator, ranges }));

export const shuffleSettings = (separator) =>
  fc.record({
    reduces: fc.integer({ min: 1, max: 4 }),
    ordering: fc.option(keyRanges(separator), { freq: 2 }),
    partitioning: fc.oneof(
      fc.constant({ kind: "bytes" }),
      fc.constant({ kind: "javaString" }),
      keyRanges(separator).map((ranges) => ({ kind: "ranges", ...ranges })),
    ),
    sortBufferBytes: fc.constantFrom(100, 1000, 5000, 30_000, 2 ** 22),
    mergeFactor: fc.constantFrom(2, 3, 7, 200),
  });

export const separators = fc.constantFrom("\t", ",", "::");

/** Bytes with repeats at near and far distances, in all the lengths at which a codec's encoding changes. */
export const compressibleBytes = fc
  .array(fc.uint8Array({ minLength: 1, maxLength: 300, size: "max" }), { minLength: 1, maxLength: 4 })
  .chain((pool) =>
    fc.array(fc.tuple(fc.constantFrom(...pool), fc.constantFrom(1, 3, 4, 11, 12, 19, 60, 61, 65, 257, 274, 2100)), {
      maxLength: 12,
    }),
  )
  .map((runs) => Buffer.concat(runs.map(([piece, length]) => Buffer.alloc(length, piece))));
