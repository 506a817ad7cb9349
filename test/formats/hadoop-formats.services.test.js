// Howdah's formats against Hadoop's own classes, in both directions. The classes run in one JVM, from $HADOOP_JARS.

import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CODEC_CLASSES, CODECS } from "../../src/model/codecs.ts";
import { defines, IN_OUT, PROJECT, sandbox } from "../support/sandbox.js";
import { textOf } from "../support/stored-text.js";

const JARS =
  /^(hadoop-client|slf4j-api|snappy-java|lz4-java|zstd-jni|aircompressor|jcl-over-slf4j|commons-logging)-/;
const CODEC_CLASS_NAMES = Object.values(CODECS).map(({ hadoopClasses }) => hadoopClasses[0]);
const [IO, MAPRED, LIB] = ["io", "mapred", "mapred.lib"].map((name) => `org.apache.hadoop.${name}.`);
const COMPRESS = "mapreduce.output.fileoutputformat.compress";

let jvm;
let answers;

beforeAll(() => {
  const folder = process.env.HADOOP_JARS;
  expect(folder, "HADOOP_JARS must name the folder of pyspark's jars").toBeTruthy();
  const jars = readdirSync(folder).filter((name) => JARS.test(name));
  const options = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-cp",
    jars.map((jar) => join(folder, jar)).join(":"),
  ];
  jvm = spawn("java", [...options, join(PROJECT, "test/formats/HadoopFormats.java")], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  answers = createInterface({ input: jvm.stdout })[Symbol.asyncIterator]();
});
afterAll(() => void jvm.stdin.end());

async function hadoop(...words) {
  jvm.stdin.write(`${words.join("\t")}\n`);
  const { value = "the JVM has ended" } = await answers.next();
  if (!value.startsWith("ok ")) throw new Error(value);
  return Buffer.from(value.slice(3), "base64");
}

/** Describes a SequenceFile: its classes, its kind of compression, and its records as text. */
async function readInHadoop(path, splitBytes = 2 ** 40) {
  const [, about, records] = /^(.*)\n([^]*)$/.exec(await hadoop("read", path, splitBytes));
  return { about, records };
}

async function run(box, ...args) {
  const { code, stderr } = await box.streaming(IN_OUT, ...args);
  expect(code, stderr).toBe(0);
  return stderr;
}

const partsIn = (box, folder) => box.list(folder).filter((name) => name.startsWith("part-"));
const digestOf = (bytes) => `${bytes.length} bytes, ${createHash("sha256").update(bytes).digest("hex")}`;
const compressedWith = (codec, type = "RECORD") =>
  defines({ [COMPRESS]: true, [`${COMPRESS}.codec`]: `${IO}compress.${codec}`, [`${COMPRESS}.type`]: type });

/** Lines that compress well, lines that do not, and a long run of one byte. */
const linesOf = (count) =>
  Array.from({ length: count }, (_, index) => {
    const noise = index % 1000 < 300 ? createHash("sha512").update(String(index)).digest("base64") : "";
    return `${index}\t${noise || "again and ".repeat(index % 17)}${index === 500 ? "z".repeat(70_000) : ""}\n`;
  }).join("");

/** The stand-in for Hadoop's Zstandard codec writes its own name in a header. */
function withHadoopsCodecName(bytes) {
  const named = (name) => String.fromCharCode(name.length) + name;
  const [standIn, own] = ["io.airlift.compress.zstd.ZstdCodec", `${IO}compress.ZStandardCodec`].map(named);
  return Buffer.from(bytes.toString("latin1").replace(standIn, own), "latin1");
}

describe.for(CODEC_CLASS_NAMES)("%s", (codec) => {
  const suffix = CODECS[CODEC_CLASSES[codec]].suffix;

  test("Howdah reads Hadoop's files, and Hadoop reads Howdah's", async () => {
    // The data fills more than one of Howdah's zstd frames. Hadoop's bzip2 is slow.
    const text = linesOf({ ZStandardCodec: 55_000, BZip2Codec: 400 }[codec] ?? 8000);
    const box = sandbox({ text, empty: "" });
    const hadoops = await hadoop("compress", box.path("text"), codec, 1000);
    box.write({
      [`in/a${suffix}`]: hadoops,
      [`in/b${suffix}`]: await hadoop("compress", box.path("empty"), codec, 1),
    });
    // One large write makes Hadoop put several chunks in a block.
    const inOneWrite = await hadoop("compress", box.path("text"), codec, text.length);
    expect(digestOf(await textOf(`a${suffix}`, inOneWrite))).toBe(digestOf(text));

    await run(
      box,
      compressedWith(codec),
      defines({ "mapreduce.job.maps": 1, "mapred.min.split.size": 2 ** 30 }),
      "-mapper",
      "cat",
      "-reducer",
      "NONE",
    );
    const [full, empty] = partsIn(box, "out").map((name) => box.path(`out/${name}`));
    expect(full).toMatch(new RegExp(`part-00000\\${suffix}$`));
    expect(digestOf(await hadoop("decompress", full, codec))).toBe(digestOf(text));
    expect((await hadoop("decompress", empty, codec)).length).toBe(0);
    expect(box.read(`out/part-00000${suffix}`, null).length).toBeLessThan(1.25 * hadoops.length);
    if (codec === "ZStandardCodec") expect(digestOf(await hadoop("unzstd", full))).toBe(digestOf(text));
  });

  test.for(["RECORD", "BLOCK"])("SequenceFiles compressed by %s go both ways, in splits", async (type) => {
    const box = sandbox({ "in/_": "" });
    await hadoop(
      "write",
      box.path("original"),
      "LongWritable",
      "Text",
      type,
      codec,
      type === "RECORD" ? 200 : 2500,
    );
    box.write({ "in/a": withHadoopsCodecName(box.read("original", null)) });
    const { records } = await readInHadoop(box.path("original"));

    const stderr = await run(
      box,
      compressedWith(codec, type),
      defines({ "mapreduce.job.maps": 3, "io.seqfile.compress.blocksize": 50_000 }),
      ["-inputformat", "SequenceFileInputFormat", "-outputformat", "SequenceFileOutputFormat", "-reducer", "NONE"],
    );
    const parts = [];
    for (const name of partsIn(box, "out")) parts.push(await readInHadoop(box.path(`out/${name}`), 5000));
    const written = codec === "BZip2Codec" ? "BLOCK" : type;
    expect(stderr.includes("compressed by BLOCK")).toBe(written !== type);
    expect(parts.map(({ about }) => about)).toEqual(Array(3).fill(`LongWritable Text ${written}`));
    expect(parts.filter((part) => part.records !== "")).toHaveLength(3);
    expect(parts.map((part) => part.records).join("")).toBe(records);
  });
});

const WRITABLES = [
  "Text",
  "Bytes",
  "Null",
  "Boolean",
  "Byte",
  "Short",
  "Int",
  "Long",
  "VInt",
  "VLong",
  "Float",
  "Double",
  "Map",
].map((name) => (name === "Text" ? name : `${name}Writable`));

test("each class is shown as Hadoop shows it, and is written back as it was", async () => {
  const box = sandbox({ "in/_": "" });
  const names = WRITABLES.map((_, index) => `in/${String(index).padStart(2, "0")}`);
  for (const [index, value] of WRITABLES.entries()) {
    // Hadoop's reader does not accept a map as a key.
    const key = WRITABLES[(index + 1) % (WRITABLES.length - 1)];
    await hadoop("write", box.path(names[index]), key, value, "NONE", "DefaultCodec", 300);
  }
  await run(
    box,
    "-inputformat",
    "AutoInputFormat",
    "-outputformat",
    "SequenceFileOutputFormat",
    "-reducer",
    "NONE",
  );
  for (const [index, part] of partsIn(box, "out").entries()) {
    const original = await readInHadoop(box.path(names[index]));
    expect(String(await textOf("a", box.read(names[index], null))), original.about).toBe(original.records);
    expect(await readInHadoop(box.path(`out/${part}`))).toEqual(original);
  }
  expect(partsIn(box, "out")).toHaveLength(WRITABLES.length);
});

test("Hadoop finds the sync marks of an uncompressed SequenceFile, and the keys of a MapFile", async () => {
  const text = Array.from({ length: 30_000 }, (_, index) => `k${100_000 + index}\tv${index}\n`).join("");
  for (const compression of [[], compressedWith("Lz4Codec", "BLOCK")]) {
    const box = sandbox({ "in/a": text });
    const blocks = defines({ "io.seqfile.compress.blocksize": 9000 });
    await run(box, compression, blocks, "-mapper", "cat", "-outputformat", "MapFileOutputFormat");
    expect((await readInHadoop(box.path("out/part-00000/data"), 50_000)).records).toBe(text);
    const index = await readInHadoop(box.path("out/part-00000/index"));
    expect(index.records.split("\n").length).toBeGreaterThan(40);
    const found = await hadoop(
      "lookUp",
      box.path("out/part-00000"),
      "k129999,k100000,k100128,k117777,k1177775,a,z",
    );
    expect(String(found)).toBe("v29999,v0,v128,v17777,null,null,null");
  }
});

const WORDS = "one fish, two\tfish\n\nred,fish,,blue é,,\n  fish 12 fish-345 é\n,\nno,a,b,c,d,e,f\n";
const declared = (key, value) => ({
  "mapreduce.job.output.key.class": IO + key,
  "mapreduce.job.output.value.class": IO + value,
});
const fields = (map, reduce) => ({
  mapper: "FieldSelectionMapReduce",
  reducer: "FieldSelectionMapReduce",
  properties: {
    ...declared("Text", "Text"),
    "mapreduce.fieldsel.data.field.separator": ",",
    "mapreduce.fieldsel.map.output.key.value.fields.spec": map,
    "mapreduce.fieldsel.reduce.output.key.value.fields.spec": reduce,
  },
});
const sorting = (key, value, more) => ({
  stored: [key, value],
  input: "SequenceFileInputFormat",
  ...more,
  properties: { ...(more?.mapper ? declared(value, key) : declared(key, value)), ...more?.properties },
});

const JOBS = {
  "matches of a pattern": {
    mapper: "RegexMapper",
    combiner: "LongSumReducer",
    reducer: "LongSumReducer",
    properties: {
      ...declared("Text", "LongWritable"),
      "mapreduce.mapper.regex": String.raw`(?i)(FISH\-?\p{Digit}*|\S$|\Q,,\E|[]\w-]+\,)`,
      "mapreduce.mapper.regexmapper..group": 1,
    },
  },
  "fields of text": fields("1,-0:5,2-", "1,0:0-"),
  "fields of keys and values, with no key": { ...fields(":0-1,3-", ":2,0"), input: "KeyValueTextInputFormat" },
  "negative integers as keys": sorting("VIntWritable", "NullWritable"),
  "floats as keys": sorting("FloatWritable", "BytesWritable"),
  "doubles as keys, after a swap": sorting("NullWritable", "DoubleWritable", { mapper: "InverseMapper" }),
  "longs in decreasing order, summed with overflow": sorting("LongWritable", "LongWritable", {
    reducer: "LongSumReducer",
    properties: { "mapreduce.job.output.key.comparator.class": `${IO}LongWritable$DecreasingComparator` },
  }),
  "bytes, partitioned by a slice": {
    input: "FixedLengthInputFormat",
    mapper: "InverseMapper",
    partitioner: "BinaryPartitioner",
    properties: {
      ...declared("BytesWritable", "LongWritable"),
      "fixedlengthinputformat.record.length": 4,
      "mapreduce.partition.binarypartitioner.left.offset": 1,
      "mapreduce.partition.binarypartitioner.right.offset": -2,
    },
  },
};

test.for(Object.entries(JOBS))("a job of library classes gives Hadoop's parts: %s", async ([, job]) => {
  const box = sandbox({ "in/_": "" });
  if (job.stored) await hadoop("write", box.path("in/a"), ...job.stored, "NONE", "DefaultCodec", 400);
  else box.write({ "in/a": WORDS.repeat(4) });
  const input = MAPRED + (job.input ?? "TextInputFormat");
  const properties = { ...job.properties, "mapreduce.job.reduces": 3 };
  for (const role of ["mapper", "combiner", "reducer", "partitioner"])
    if (job[role]) properties[`mapred.${role}.class`] = LIB + job[role];

  const places = {
    "mapred.input.format.class": input,
    "mapreduce.input.fileinputformat.inputdir": box.path("in"),
    "mapreduce.output.fileoutputformat.outputdir": box.path("hadoop"),
  };
  const assignments = Object.entries({ ...properties, ...places }).map((pair) => pair.join("="));
  await Promise.all([
    hadoop("job", box.path("scratch"), ...assignments),
    run(box, defines(properties), "-inputformat", input),
  ]);

  // Hadoop gives a key's values in no fixed order.
  const read = (folder) =>
    partsIn(box, folder).map((name) => {
      const lines = box.read(`${folder}/${name}`).split("\n");
      return { keys: lines.map((line) => line.split("\t")[0]), lines: lines.toSorted() };
    });
  const ours = read("out");
  const theirs = read("hadoop");
  expect(theirs.flatMap(({ lines }) => lines).length).toBeGreaterThan(8);
  expect(ours.map(({ lines }) => lines)).toEqual(theirs.map(({ lines }) => lines));
  if (job.reducer !== "FieldSelectionMapReduce") expect(ours).toEqual(theirs);
});
