import fc from "fast-check";
import { expect, test } from "vitest";
import { streamingJob } from "../../src/hadoop/streaming/streaming-job.ts";
import { translateJavaPattern } from "../../src/hadoop/streaming/java-pattern.ts";
import { jobSpec } from "../../src/protocol/schemas/spec.ts";
import { seeded } from "../support/arbitraries.js";
import { outcomeOf } from "../support/damage.js";
import { defines, IN_OUT } from "../support/sandbox.js";

const LIB = "org.apache.hadoop.mapred.lib.";
const COMPRESS = "mapreduce.output.fileoutputformat.compress";
const FIELDS = "mapreduce.fieldsel.map.output.key.value.fields.spec";
const CAT = ["-mapper", "cat"];
const TYPED = ["-mapper", "cat", "-io", "typedbytes"];
const STORED = ["-inputformat", "SequenceFileInputFormat"];

/** Whatever is translated must also pass a tracker's schema unchanged. */
async function translate(...words) {
  const warnings = [];
  const spec = await streamingJob([...IN_OUT, ...words.flat(2)], { onWarning: (text) => warnings.push(text) });
  expect(jobSpec.parse(spec)).toEqual(spec);
  return { ...spec, warnings };
}

test("a job of text has no field that its earlier submissions lack, so their keys still match", async () => {
  const spec = await translate(CAT, "-reducer", "cat", defines({ [COMPRESS]: true }));
  expect(JSON.stringify(spec)).not.toMatch(/"(format|\w+Framing|shuffleTypes|runCodec|compressionLevel)"/);
});

test.for([
  [[CAT, defines({ "mapreduce.map.output.compress": true })], { runCodec: "lz4" }],
  [
    [
      CAT,
      defines({
        "mapred.compress.map.output": true,
        "mapred.map.output.compression.codec": "com.hadoop.compression.lzo.LzoCodec",
      }),
    ],
    { runCodec: "lz4", warnings: [] },
  ],
  [
    [CAT, defines({ "mapreduce.map.output.compress": true, "mapreduce.map.output.compress.codec": "GzipCodec" })],
    { runCodec: "deflate" },
  ],
  [
    [CAT, defines({ [COMPRESS]: true, "zlib.compress.level": "BEST_COMPRESSION" })],
    { output: { compressionLevel: 9 } },
  ],
  [
    [CAT, "-outputformat", "SequenceFileOutputFormat", defines({ [COMPRESS]: true, [`${COMPRESS}.type`]: "none" })],
    { output: { compression: null } },
  ],
  [
    [
      CAT,
      "-outputformat",
      "LazyOutputFormat",
      "-D",
      "mapreduce.output.lazyoutputformat.outputformat=MapFileOutputFormat",
    ],
    { output: { lazy: true, format: { indexInterval: 128 } } },
  ],
  [
    [TYPED, "-partitioner", "BinaryPartitioner"],
    { mapper: { stdin: { parts: "both" } }, partitioning: { kind: "slice", lastByte: -1 } },
  ],
  [[STORED, "-reducer", "cat"], { shuffleTypes: undefined }],
  [
    [STORED, "-D", "mapreduce.map.output.key.class=DoubleWritable"],
    { partitioning: { kind: "float" }, ordering: null },
  ],
  [["-reducer", "cat", "-D", "mapreduce.map.output.key.class=LongWritable"], { partitioning: { kind: "integer" } }],
  [
    [CAT, "-inputreader", "StreamXmlRecordReader,begin=<a x=,end=</a>,slowmatch=true"],
    { input: { format: { kind: "matched", begin: { source: "<a x=" } } } },
  ],
  [
    [CAT, "-inputreader", "StreamXmlRecordReader,begin=a,end=b,slowmach=true"],
    { warnings: expect.arrayContaining([expect.stringContaining("Did you mean slowmatch?")]) },
  ],
  [
    [CAT, "-inputformat", "TextInputFormat", "-inputreader", "StreamXmlRecordReader"],
    { warnings: [expect.stringContaining("does nothing")] },
  ],
  [["-mapper", `${LIB}RegexMapper`, "-D", "mapreduce.mapper.regex=a"], { input: { key: { kind: "none" } } }],
])("%j is understood", async ([words, wanted]) => {
  expect({ shuffleTypes: undefined, ...(await translate(words)) }).toMatchObject(wanted);
});

test.for([
  [[CAT, "-io", "bytes"], "the bytes mode"],
  [[TYPED, "-partitioner", "KeyFieldBasedPartitioner"], "cannot take the job's keys"],
  [
    [CAT, "-D", "mapreduce.job.output.key.comparator.class=LongWritable$DecreasingComparator"],
    "cannot take the job's keys",
  ],
  [[TYPED, "-reducer", "aggregate"], "takes text"],
  [[CAT, "-combiner", "cat", "-D", "stream.map.output=rawbytes"], "The combiner gives Text keys"],
  [[CAT, "-outputformat", "SequenceFileAsBinaryOutputFormat"], "takes only bytes"],
  [[STORED, "-D", "mapreduce.map.output.key.class=com.example.Pair"], "sorting keys of the class com.example.Pair"],
  [[STORED, "-D", "mapreduce.map.output.key.class=Txet"], "no class"],
  [[CAT, "-inputreader", "StreamXmlRecordReader,begin=<a>"], "no end mark"],
  [[CAT, "-inputreader", "com.example.Reader"], "com.example.Reader"],
  [[CAT, "-inputformat", "FixedLengthInputFormat"], "no length"],
  [["-mapper", `${LIB}RegexMapper`], "no pattern"],
  [
    [
      "-mapper",
      `${LIB}RegexMapper`,
      defines({ "mapreduce.mapper.regex": "(a)", "mapreduce.mapper.regexmapper..group": 2 }),
    ],
    "has 1 group",
  ],
  [
    [CAT, "-outputformat", "SequenceFileOutputFormat", defines({ [COMPRESS]: true, [`${COMPRESS}.type`]: "ROW" })],
    '"ROW"',
  ],
  [
    [CAT, "-outputformat", "MultipleTextOutputFormat", "-D", "mapred.outputformat.numOfTrailingLegs=1"],
    "TrailingLegs",
  ],
])("%j is refused", async ([words, reason]) => {
  expect(await outcomeOf(translate(words))).toMatchObject({ message: expect.stringContaining(reason) });
});

const made = (pieces) =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 7 }).map((all) => all.join(""));

test("a field separator that Hadoop would take as a pattern is refused, unless it is a single mark", async () => {
  const codeWith = async (separator) => {
    const properties = ["-D", `${FIELDS}=0:1`, "-D", `mapreduce.fieldsel.data.field.separator=${separator}`];
    return (await outcomeOf(translate("-mapper", `${LIB}FieldSelectionMapReduce`, ...properties))).code;
  };
  expect(await Promise.all(["::", "|", "\\|", " +"].map(codeWith))).toEqual([
    undefined,
    undefined,
    "BAD_OPTION",
    "BAD_OPTION",
  ]);
});

test("a list of fields is taken only if it is one", async () => {
  const list = String.raw`(?:\d*-?\d*(?:,\d*-?\d*)*)`;
  const property = fc.asyncProperty(made(["0", "12", "-", ",", ":", "x", "999999"]), async (text) => {
    const { code } = await outcomeOf(
      translate("-mapper", `${LIB}FieldSelectionMapReduce`, "-D", `${FIELDS}=${text}`),
    );
    const isList =
      new RegExp(`^${list}(:${list})?$`).test(text) && text.split(/\D/).every((digits) => digits <= 100_000);
    expect(code).toBe(isList ? undefined : "BAD_OPTION");
  });
  await fc.assert(property, seeded(150));
});

test.for([
  [String.raw`\s`, "a\u00a0b c", " "],
  [String.raw`\p{Alpha}+`, "éa", "a"],
  [String.raw`[^\P{L}\p{Punct}]`, "!é", "é"],
  [String.raw`\Qa.b\E\"]}`, 'axb"]} a.b"]}', 'a.b"]}'],
  [String.raw`[\w-.]+`, "!a-b.c", "a-b.c"],
  [String.raw`[\s-x]+`, "a -x", " -x"],
  [String.raw`[]a]+`, "b]a", "]a"],
  [String.raw`(?is)\Aa.B$`, "A\nb\n", "A\nb"],
  [String.raw`\b\w+\b`, "café e\u0301 tea", "tea"],
  [String.raw`\w\B`, "a bж", "b"],
  [String.raw`.+`, "a\u0085b", "a"],
  [String.raw`a$`, "a\u2028", "a"],
  [String.raw`(?m)\n^`, "a\n", undefined],
  [String.raw`(?m)\r$`, "a\r\n", undefined],
])("the Java pattern %s finds in %j %j", ([java, text, found]) => {
  const { source, flags } = translateJavaPattern(java, "it");
  expect(new RegExp(source, flags).exec(text)?.[0]).toBe(found);
});

test.for(["a++", "(?>a)", "[a-z&&[^b]]", "[a[b]]", "a(?i)b", "(?i)é", "\\h", "\\v", "(a", "a\\"])(
  "the Java pattern %s is refused",
  (java) => {
    expect(() => translateJavaPattern(java, "it")).toThrow("cannot match");
  },
);

test("any pattern is translated or refused, and any text that is quoted finds itself", () => {
  const pieces = [
    "a",
    "\\",
    "\\s",
    "\\Q",
    "[",
    "[^",
    "]",
    "(",
    ")",
    "{",
    "}",
    "2",
    "-",
    "*",
    "$",
    "|",
    "&",
    "é",
    " ",
  ];
  const property = fc.property(made(pieces), (text) => {
    const quoted = translateJavaPattern(`\\Q${text}\\E`, "it");
    expect(new RegExp(quoted.source, quoted.flags).exec(`x${text}x`)?.[0]).toBe(text);
    let pattern;
    try {
      pattern = translateJavaPattern(text, "it");
    } catch (error) {
      expect(error.code).toBe("BAD_OPTION");
      return;
    }
    expect(new RegExp(pattern.source, pattern.flags).unicode).toBe(true);
  });
  fc.assert(property, seeded(500));
});
