import { expect, test } from "vitest";
import { anywhere } from "../support/anywhere.js";
import { countersIn, defines, IN_OUT } from "../support/sandbox.js";
import { textOf } from "../support/stored-text.js";

const COMPRESS = "mapreduce.output.fileoutputformat.compress";
const LIB = "org.apache.hadoop.mapred.lib.";

async function run(box, ...args) {
  const { code, stderr } = await box.streaming(...args);
  expect(code, stderr).toBe(0);
  return countersIn(stderr)["Map-Reduce Framework"];
}

const textIn = async (box, path) => String(await textOf(path, box.read(path, null)));

test.for([
  ["SnappyCodec", "ZStandardCodec", ".zst"],
  ["GzipCodec", "BZip2Codec", ".bz2"],
])("map output in %s is smaller and gives the same result, here in %s", async ([mapCodec, codec, suffix]) => {
  const words = Array.from({ length: 60_000 }, (_, index) => `word-${100_000 + ((index * 7919) % 30_000)}`);
  const box = anywhere({ "in/a": words.join(" "), "in/b": "word-100000\n" });
  const counters = await run(
    box,
    IN_OUT,
    ["-mapper", `${LIB}TokenCountMapper`, "-reducer", `${LIB}LongSumReducer`],
    defines({
      "mapreduce.map.output.compress": true,
      "mapreduce.map.output.compress.codec": mapCodec,
      "mapreduce.task.io.sort.mb": 1,
      [COMPRESS]: true,
      [`${COMPRESS}.codec`]: codec,
    }),
  );
  const wanted = Array.from({ length: 30_000 }, (_, index) => `word-${100_000 + index}\t${index === 0 ? 3 : 2}\n`);
  expect((await textIn(box, `out/part-00000${suffix}`)) === wanted.join("")).toBe(true);
  expect(Number(counters["Reduce shuffle bytes"])).toBeLessThan(counters["Map output bytes"] / 3);
});

test("typed bytes pass through a combiner and a SequenceFile, and then as stored bytes into a MapFile", async () => {
  const box = anywhere({ "in/a": "one\ntwo\n" });
  const cats = ["-mapper", "cat", "-combiner", "cat", "-reducer", "cat"];
  await run(box, IN_OUT, cats, "-io", "typedbytes", "-outputformat", "SequenceFileOutputFormat");
  await run(
    box,
    ["-input", "out", "-output", "copy", "-io", "rawbytes", "-mapper", "cat", "-reducer", "NONE"],
    ["-inputformat", "SequenceFileAsBinaryInputFormat", "-outputformat", "SequenceFileAsBinaryOutputFormat"],
    ["key", "value"].flatMap((part) => [
      "-D",
      `mapreduce.output.seqbinaryoutputformat.${part}.class=TypedBytesWritable`,
    ]),
  );
  const formats = ["-inputformat", "AutoInputFormat", "-outputformat", "MapFileOutputFormat"];
  await run(box, "-input", "copy", "-output", "map", "-io", "typedbytes", formats);
  expect(await textIn(box, "map/part-00000/data")).toBe("0\tone\n4\ttwo\n");
  expect(box.list("map/part-00000")).toEqual(["data", "index"]);

  const { code, stderr } = await box.streaming(
    "-input",
    "out",
    "-output",
    "sorted",
    "-inputformat",
    "SequenceFileInputFormat",
  );
  expect([code, box.has("sorted")]).toEqual([1, false]);
  expect(stderr).toContain("Add -D mapreduce.map.output.key.class=org.apache.hadoop.typedbytes.TypedBytesWritable");
});

test("a program that dies inside a record is blamed for dying, not for the record", async () => {
  const box = anywhere({ "in/a": "one\n" });
  const mapper = ["-mapper", "sh -c 'head -c 5; exit 3'", "-D", "mapreduce.map.maxattempts=1"];
  const { stderr } = await box.streaming(IN_OUT, "-io", "rawbytes", mapper);
  expect(stderr).toContain("[PROGRAM_FAILED]");
});
