import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT, sandbox } from "../support/sandbox.js";

// These programs are only compiled. A line below `@ts-expect-error` that compiles is an error too.
const PRELUDE = `
import { csv, Decimal, defineJob, definePipeline, from, jsonLines, lines, parameter, parquet, testJob, tsv, wholeFiles } from "howdah";
import type { Columns, ColumnType, Emit, Format, Job, JobDefinition, Key, PipelineBuilder, RowOf, Step, WholeFile, Write } from "howdah";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(value: Actual, ...fails: Same<Actual, Expected> extends true ? [] : [never]) => void;
declare function a<T>(): T;
declare const steps: PipelineBuilder;
`;

const TYPE_ARGUMENTS = `
const sums = defineJob<[string, number], number, { url: string }, { url: string; sum: number }>({
  input: jsonLines(),
  map(hit, emit) {
    is<{ url: string }>()(hit);
    emit([hit.url, 1], 1);
    // @ts-expect-error: the key is a tuple.
    emit(hit.url, 1);
    // @ts-expect-error: the value is a number.
    emit([hit.url, 1], "1");
  },
  combine: (a, b) => (is<number>()(a), a + b),
  reduce(key, values, emit) {
    is<[string, number]>()(key);
    is<Iterable<number>>()(values);
    emit({ url: key[0], sum: 1 });
    // @ts-expect-error: a field is missing.
    emit({ url: key[0] });
  },
  output: parquet(),
});
is<{ url: string; sum: number }[]>()((await testJob(sums, [{ url: "/" }])).output);
// @ts-expect-error: its records are objects.
await testJob(sums, ["/"]);

// With no type arguments, the formats give the types.
defineJob({
  input: csv({ columns: { name: "string", age: "number?", member: "boolean" } }),
  output: csv({ columns: { name: "string" } }),
  map(row, emit) {
    is<{ name: string; age: number | null; member: boolean }>()(row);
    emit({ name: row.name });
    // @ts-expect-error: the column holds text.
    emit({ name: row.age });
  },
});
defineJob({ map: (line, emit) => (is<string>()(line), emit(line)) });
defineJob({ input: wholeFiles(), map: async (file) => is<string>()(file.text) });
defineJob({ input: csv({ header: false }), map: (cells) => is<string[]>()(cells) });

defineJob<string, number>({
  inputs: {
    left: from(csv({ columns: { id: "string" } }), (row, emit) => emit(row.id, 1)),
    // @ts-expect-error: every input emits the job's types.
    right: from(jsonLines<{ id: number }>(), (row, emit) => emit(row.id, 1)),
  },
});
// @ts-expect-error: an object is no key.
defineJob<{ id: string }, number>({ map() {} });
// @ts-expect-error: CSV does not give lines.
defineJob<string, number>({ input: csv({ columns: { id: "string" } }), map() {} });
// @ts-expect-error: a combiner returns a value.
defineJob<string, number>({ map() {}, combine: () => "sum" });

is<number>()(parameter("top", 20).value);
definePipeline((steps) => steps.job("second", sums, { input: steps.command("first", ["true"]) }));

// Formats with no type argument take the job's.
interface Hit { url: string; level: "info" | "error"; referrer?: string }
interface Total { url: string; sum: number }
defineJob<string, number, Hit, Total>({ input: csv(), map() {}, output: csv({ partitionBy: ["url"] }) });
defineJob<string, number, Hit, Total>({ input: parquet(), map() {}, output: tsv<Total>() });
defineJob<string, number, Hit, Total>({ input: csv<Hit>(), map() {}, output: jsonLines() });
defineJob<string, number, Record<string, string>>({ input: csv(), map() {}, output: lines({ compress: "gzip" }) });
defineJob<string, number>({ map() {}, reduce: (key, _, emit) => emit(key, 1), output: csv({ columns: { key: "string", value: "number" } }) });
defineJob<string, number, string, { url: string; sum: number | null }>({ map() {}, output: csv({ columns: { url: "string", sum: "number?" } }) });
defineJob<string, number, string, Record<string, unknown>>({ map() {}, output: csv({ columns: { url: "string" } }) });
defineJob<never, never, Hit, Total>({ input: jsonLines(), map: (hit, emit) => emit({ url: hit.url, sum: 1 }) });
// @ts-expect-error: the output has other columns.
defineJob<string, number, string, Total>({ map() {}, output: csv({ columns: { name: "string" } }) });
// @ts-expect-error: a cell is text.
defineJob<string, number, Total>({ input: csv(), map() {} });

const annotated: Job<Hit, Total> = defineJob({ input: jsonLines(), map: (hit, emit) => emit({ url: hit.url, sum: 1 }) });
const format: Format<{ id: number | null }> = csv({ columns: { id: "number?" } });
const definition: JobDefinition<string, number> = { map: (line, emit) => emit(line, 1) };
defineJob(definition);
function groupBy<In, V>(input: Format<In>, pairOf: (record: In) => [string, V]): Job<In> {
  return defineJob<string, V, In>({ input, map: (record, emit) => emit(...pairOf(record)) });
}
function writeAll(emit: Write<Total>) {}
defineJob<string, number, string, Total>({ map() {}, flushReduce: writeAll, reduce: (_key, _values, emit) => writeAll(emit) });

const keys: Key[] = [1n, new Decimal(1), true, null, new Date(), new Uint8Array(), ["a", [1, [null, []]]]];
// @ts-expect-error: no part of a key is undefined.
const missing: Key = ["a", [undefined]];
`;

const INFERENCE = `
const orders = csv({ columns: { id: "string", cents: "int64" } });
type Order = RowOf<typeof orders>;

const totals = defineJob({
  input: orders,
  map(order, emit: Emit<string, bigint>) {
    is<{ id: string; cents: bigint }>()(order);
    emit(order.id, order.cents);
  },
  combine: (a, b) => (is<bigint>()(a), a + b),
});
is<[string, bigint][]>()((await testJob(totals, [{ id: "a", cents: 1n }])).output);

export const latest = defineJob({
  input: orders,
  async map(order, emit: Emit<[id: string, cents: bigint], Order>, context) {
    is<string>()(context.inputPath);
    emit([order.id, order.cents], order);
  },
  flushMap: (emit) => is<Emit<[id: string, cents: bigint], Order>>()(emit),
  groupBy: 1,
  partition: ([id], reducers) => id.length % reducers,
  async reduce([id, cents], values, emit) {
    is<Iterable<Order>>()(values);
    emit({ id, cents });
    // @ts-expect-error: a column is missing.
    emit({ id });
    // @ts-expect-error: the output has no column named key.
    emit(id, cents);
  },
  output: parquet({ columns: { id: "string", cents: "int64" } }),
});

// The parameters of combine give the type of the values.
defineJob({
  input: orders,
  map(order, emit) {
    emit(order.id, order.cents);
    // @ts-expect-error: a value is a bigint.
    emit(order.id, order.id);
  },
  combine: (a: bigint, b: bigint) => a + b,
  reduce: (key, values) => (is<Key>()(key), is<Iterable<bigint>>()(values)),
  output: csv({ columns: { key: "string", value: "int64" } }),
});

// An output takes pairs if it names no fields, or has those of a pair.
const words = (line: string, emit: Emit<string, number>) => emit(line, 1);
defineJob({ map: words, reduce: (word, _, emit) => emit(word, 1) });
defineJob({ map: words, reduce: (word, _, emit) => emit(word, 1), output: lines({ compress: "zstd" }) });
defineJob({ map: words, reduce: (word, _, emit) => (emit(word, 1), emit({ word, n: 1 })), output: csv() });
defineJob({ map: words, reduce: (word, _, emit) => (emit(word, 1), emit({ word, n: 1 })), output: parquet() });
defineJob({ map: words, reduce: (word, _, emit) => emit(word, { n: 1 }), output: csv<{ key: string; n: number }>() });
defineJob({ map: words, reduce: (word, _, emit) => emit([word, 1], 1), output: csv<{ key_1: string; key_2: number; value: number }>() });
defineJob({
  map: words,
  reduce(word, _, emit) {
    emit(word, 1);
    // @ts-expect-error: the value is a number.
    emit(word, "1");
  },
  output: csv({ columns: { key: "string", value: "int32" } }),
});

type Side = { name: string } | { cents: bigint };
export const joined = defineJob({
  inputs: {
    names: from(csv(), (row, emit: Emit<string, Side>) => (is<Record<string, string>>()(row), emit("a", { name: "b" }))),
    orders: from(orders, ({ id, cents }, emit: Emit<string, Side>) => emit(id, { cents })),
  },
  reduce: (id, sides) => (is<string>()(id), is<Iterable<Side>>()(sides)),
});

defineJob({ input: a<boolean>() ? orders : parquet({ columns: { id: "string", cents: "int64" } }), map: (order) => is<Order>()(order) });
// @ts-expect-error: an object is no key.
defineJob({ map(line, emit: Emit<{ id: string }, number>) {} });
// @ts-expect-error: map and combine disagree.
defineJob({ map: words, combine: (a: string, b: string) => a + b });
// @ts-expect-error: there is no such field.
defineJob({ map: words, reducer() {} });
`;

const FORMATS = `
const columns = {
  small: "int32",
  large: "uint64",
  price: "decimal(10,2)",
  day: "date",
  at: "timestamptz(9)",
  local: "timestamp",
  blob: "bytes?",
  tags: { list: "string?" },
  counts: { map: ["string", "int64"] },
  place: { struct: { x: "float32", label: "string?" }, optional: true },
} as const satisfies Columns;
type Row = {
  small: number;
  large: bigint;
  price: Decimal;
  day: string;
  at: string;
  local: string;
  blob: Uint8Array | null;
  tags: (string | null)[];
  counts: Map<string, bigint>;
  place: { x: number; label: string | null } | null;
};
const table = parquet({ columns, compress: "zstd", partitionBy: ["day"] });
const log = jsonLines({ columns, compress: "gzip", partitionBy: ["day"] });
is<Row>()(a<RowOf<typeof table>>());
is<Row>()(a<RowOf<typeof log>>());
is<string>()(a<RowOf<ReturnType<typeof lines>>>());

defineJob({
  input: table,
  output: log,
  map(row, emit) {
    emit(row);
    emit({ small: 1, large: 1, price: "19.99", day: "2024-02-29", at: new Date(), local: "", tags: [], counts: { a: 1 } });
    emit({ ...row, price: 19.99, place: { x: 1 } });
    // @ts-expect-error: a Date has a time zone.
    emit({ ...row, local: new Date() });
    // @ts-expect-error: the column is not optional.
    emit({ ...row, small: null });
    // @ts-expect-error: there is no such column.
    emit({ ...row, other: 1 });
  },
});

// Columns that are made at run time have unknown values.
defineJob({ input: csv({ columns: a<Record<string, ColumnType>>() }), map: (row) => is<unknown>()(row["a"]) });

// @ts-expect-error: there is no such type.
csv({ columns: { id: "integer" } });
// @ts-expect-error: there is no such type.
jsonLines({ columns: { ids: { list: "integer" } } });
// @ts-expect-error: there is no such column.
parquet({ columns, partitionBy: ["year"] });
// @ts-expect-error: there is no such column.
csv({ columns, partitionBy: ["year"] });
// @ts-expect-error: there is no such field.
jsonLines<{ day: string }>({ partitionBy: ["year"] });
// @ts-expect-error: there is no such field.
tsv<{ day: string }>({ partitionBy: ["year"] });
// @ts-expect-error: lines have no columns.
lines({ partitionBy: ["year"] });
parquet({ partitionBy: ["year"], compress: "none" });
parquet<{ day: string }>({ partitionBy: ["day"] });
csv({ partitionBy: ["year"] });
jsonLines({ partitionBy: ["year"] });

const counts = csv<{ n: number; level: "low" | "high"; note?: string }>();
defineJob({
  input: counts,
  output: counts,
  map(row, emit) {
    is<{ n: string; level: "low" | "high"; note?: string }>()(row);
    emit({ ...row, n: Number(row.n) });
    // @ts-expect-error: n is written as a number.
    emit(row);
  },
});
`;

const PIPELINES = `
const words = (line: string, emit: Emit<string, number>) => emit(line, 1);
const map = () => {};
const columns = { user_id: "string", hits: "number" } as const;

const asPairs = steps.job("a", defineJob({ map: words }));
const asLines = steps.job("a", defineJob({ map: (line, emit) => (is<string>()(line), emit(line)) }));
const asCsv = steps.job("a", defineJob({ map, output: csv({ columns }) }));
const asTsv = steps.job("a", defineJob({ map, output: tsv({ columns }) }));
const asJson = steps.job("a", defineJob({ map, output: jsonLines<{ user_id: string; hits: number }>() }));
const asParquet = steps.job("a", defineJob({ map, output: parquet({ columns }) }));
const streamed = steps.streaming("a", [], { input: asCsv });
const commanded = steps.command("a", ["ls", asParquet], { after: [asCsv, asJson] });

const readsLines = defineJob({ map });
const readsCsv = defineJob({ input: csv({ columns: { userId: "string", hits: "string", note: "string?" } }), map });
const readsJson = defineJob({ input: jsonLines<{ hits: number; note?: string }>(), map });
const readsParquet = defineJob({ input: parquet({ columns: { hits: "int64" } }), map });

steps.job("b", readsLines, { input: [asPairs, asLines, asCsv, asJson, streamed, "more/*", steps.input()] });
steps.job("b", readsCsv, { input: [asCsv, asTsv, asLines, streamed, commanded] });
steps.job("b", readsJson, { input: [asJson, asLines], reducers: 2, after: [asParquet] });
steps.job("b", readsParquet, { input: asParquet });
steps.job("b", readsParquet, { input: a<Step[]>() });
steps.job("b", readsParquet, { input: a<string>() });
steps.job("b", a<Job>(), { input: asParquet });
steps.job("b", defineJob({ input: wholeFiles(), map: (file) => is<WholeFile>()(file) }), { input: [asParquet, asCsv] });
steps.job("b", defineJob({ input: tsv({ header: false, columns }), map }), { input: [asPairs, asTsv] });
steps.job("b", defineJob({ input: csv({ header: false, columns: { a: "string" } }), map }), { input: asCsv });
steps.job("b", defineJob({ input: parquet(), map }), { input: asParquet });
steps.job("b", defineJob({ map: (line) => is<string>()(line) }), { input: asPairs });
steps.job("b", defineJob({ map: (line, emit: Emit<string, number>) => is<string>()(line), combine: (a, b) => a + b }));
// @ts-expect-error: Parquet is not lines.
steps.job("b", readsLines, { input: asParquet });
// @ts-expect-error: one of them is Parquet.
steps.job("b", readsLines, { input: [asLines, asParquet, "more/*"] });
// @ts-expect-error: all of them are Parquet.
steps.job("b", readsLines, { input: [1, 2].map(() => asParquet) });
// @ts-expect-error: an inline job is checked too.
steps.job("b", defineJob({ map: (line, emit) => emit(line) }), { input: asParquet });
// @ts-expect-error: CSV is not JSON Lines.
steps.job("b", readsJson, { input: asCsv });
// @ts-expect-error: JSON Lines is not CSV.
steps.job("b", readsCsv, { input: asJson });
// @ts-expect-error: CSV is not TSV.
steps.job("b", defineJob({ input: tsv(), map }), { input: asCsv });
// @ts-expect-error: lines are not Parquet.
steps.job("b", readsParquet, { input: asLines });
// @ts-expect-error: a key, a tab and a value are not JSON.
steps.job("b", readsJson, { input: asPairs });
// @ts-expect-error: pairs have no header.
steps.job("b", readsCsv, { input: asPairs });
// @ts-expect-error: only CSV matches names loosely.
steps.job("b", defineJob({ input: parquet({ columns: { userId: "string" } }), map }), { input: asParquet });
// @ts-expect-error: the field is a number.
steps.job("b", defineJob({ input: jsonLines<{ hits: string }>(), map }), { input: asJson });
// @ts-expect-error: there is no such option.
steps.job("b", readsLines, { inptu: asLines });
// @ts-expect-error: a format is no job.
steps.job("b", csv());

// The fields of pairs.
const jsonPairs = steps.job("a", defineJob({ map: words, output: jsonLines() }));
const csvPairs = steps.job("a", defineJob({ map(_, emit: Emit<[string, number], number>) {}, output: csv() }));
const rowPairs = steps.job("a", defineJob({ map(_, emit: Emit<string, { hits: number }>) {}, output: parquet() }));
const reduced = steps.job("a", defineJob({ map: words, reduce: (_key, _values, emit) => emit({ hits: 1 }), output: jsonLines() }));
steps.job("b", defineJob({ input: jsonLines<{ key: string; value: number }>(), map }), { input: jsonPairs });
steps.job("b", defineJob({ input: csv({ columns: { key_1: "string", key_2: "int32", value: "number" } }), map }), { input: csvPairs });
steps.job("b", defineJob({ input: parquet({ columns: { key: "string", hits: "number" } }), map }), { input: rowPairs });
steps.job("b", readsJson, { input: reduced });
// @ts-expect-error: the fields are key and value.
steps.job("b", readsJson, { input: jsonPairs });
// @ts-expect-error: the key has two parts.
steps.job("b", defineJob({ input: csv({ columns: { key_3: "string" } }), map }), { input: csvPairs });
// @ts-expect-error: the value's own fields are the columns.
steps.job("b", defineJob({ input: parquet({ columns: { value: "number" } }), map }), { input: rowPairs });

// Named inputs.
const join = defineJob({ inputs: { left: from(csv({ columns }), map), right: from(parquet(), map) } });
steps.job("b", join, { inputs: { left: [asCsv, "more/*"], right: asParquet } });
steps.job("b", join, { inputs: { left: steps.input("users") } });
// @ts-expect-error: they are swapped.
steps.job("b", join, { inputs: { left: asParquet, right: asCsv } });

// Type arguments hide a job's formats, but its records are still checked.
const explicit = steps.job("a", defineJob<string, number, string, { url: string; n: number }>({ map, output: csv() }));
steps.job("b", defineJob<string, number, { url: string }>({ input: csv(), map }), { input: explicit });
steps.job("b", defineJob<string, number>({ map }), { input: [explicit, asCsv] });
steps.job("b", defineJob<string, number, WholeFile>({ input: wholeFiles(), map }), { input: [explicit, asParquet] });
steps.job("b", readsJson, { input: steps.job("a", defineJob<string, number>({ map, output: jsonLines() })) });
// @ts-expect-error: it writes no user.
steps.job("b", defineJob<string, number, { user: string }>({ input: csv(), map }), { input: explicit });
// @ts-expect-error: Parquet is not lines.
steps.job("b", defineJob<string, number>({ map }), { input: asParquet });

// @ts-expect-error: a job's annotation gives its records too.
steps.job("b", a<Job<{ user: string }>>(), { input: steps.job("a", a<Job<string, { url: string }>>()) });

// A function may be generic in a job that reads a plain Step.
function add<In, J extends Job>(first: Job<In>, second: J, input: Step): Step[] {
  return [steps.job("b", first, { input }), steps.job("c", second, { input })];
}
steps.job("b", readsLines, { input: asParquet as Step });

// One variable may hold different steps.
definePipeline((pipeline) => {
  let last = pipeline.job("first", readsLines);
  for (const round of [1, 2]) last = pipeline.job("round-" + round, defineJob({ map: words }), { input: last });
  last = pipeline.streaming("last", [], { input: last });
  return last;
});
`;

const MISTAKES = `
const map = () => {};
const table = steps.job("a", defineJob({ map, output: parquet<{ id: number }>() }));
steps.job("b", defineJob({ map }), { input: table });
steps.job("c", defineJob({ input: parquet<{ name: string }>(), map }), { input: table });
steps.job("d", defineJob({ input: parquet<{ id: string }>(), map }), { input: table });
`;

test("the starter job runs, and it, the examples and the types of jobs compile with its tsconfig.json", async () => {
  const box = sandbox();
  const { stderr } = await box.howdah("init", "first");
  const { stdout } = await box.howdah(/howdah (run .*)/.exec(stderr)[1].split(" "), "--param", "min-length=7");
  expect(stdout).toBe("elephant\t2\n");
  expect(await box.howdah("init", "first")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already exists"),
  });

  const programs = { TYPE_ARGUMENTS, INFERENCE, FORMATS, PIPELINES, MISTAKES };
  for (const [name, program] of Object.entries(programs)) box.write({ [`first/${name}.ts`]: PRELUDE + program });
  // The other examples need Node's types, which the starter does not have.
  for (const name of ["join", "sessions", "top-urls", "wordcount"])
    cpSync(join(PROJECT, "examples", name, "job.ts"), box.path(`first/${name}.ts`));
  const tsc = join(PROJECT, "node_modules/typescript/bin/tsc");
  const stricter = ["--skipLibCheck", "false", "--skipDefaultLibCheck", "--declaration"];
  const compiled = await box.spawn([process.execPath, tsc, "-p", "first", ...stricter]).done;
  // Only the declarations of the cluster's client need Node's types.
  const needsNode = /^\S*dist\/types\/(client\/|net\/|protocol\/api).* TS2591/;
  const errors = compiled.stdout.trim().split(/\n(?! )/);
  expect(errors.filter((error) => !needsNode.test(error))).toEqual([
    expect.stringMatching(/MISTAKES.*The step writes parquet, which the job cannot read as lines/s),
    expect.stringMatching(/MISTAKES.*The job reads the field name, which the step does not write/s),
    expect.stringMatching(/MISTAKES.*The job reads the field id as a string, and the step writes a number/s),
  ]);
});
