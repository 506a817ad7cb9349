import { describe, expect, test } from "vitest";
import { parseStreamingArguments } from "../../src/hadoop/streaming/arguments.ts";
import { buildStreamingSpec } from "../../src/hadoop/streaming/streaming-job.ts";
import { defines, IN_OUT, sandbox } from "../support/sandbox.js";

const BASIC = [...IN_OUT, "-mapper", "cat"];

async function translate(words, files) {
  const { dir } = sandbox(files);
  const warnings = [];
  const warn = (text) => warnings.push(text);
  return { ...(await buildStreamingSpec(parseStreamingArguments(words, warn), dir, warn)), warnings, dir };
}

test("options come in any order, with one dash or two, and with = or a space", async () => {
  const spec = await translate([
    "--mapper=cut -f1",
    "-output",
    "o",
    "-Da.b=c=d",
    "--input",
    "x",
    "y",
    "-numReduceTasks=3",
  ]);
  expect(spec).toMatchObject({
    reduces: 3,
    mapper: { command: ["cut", "-f1"] },
    environment: { a_b: "c=d" },
    warnings: [],
  });
  expect(spec.input.patterns).toEqual([`${spec.dir}/x`, `${spec.dir}/y`]);
});

test.for([
  [["-reduer", "cat"], "-reduer is not an option", "Did you mean -reducer?"],
  [["-numreducetasks", "2"], "is not an option", "Did you mean -numReduceTasks?"],
  [["–file", "x"], "not a plain hyphen", "Did you mean -file?"],
  [["-reducer", "python3", "r.py"], '"r.py" belongs to no option', "in quotes"],
  [["-lazyOutput", "hadoop-streaming.jar"], "belongs to no option", "Leave the jar out"],
  [["-reducer"], "-reducer has no value", "not set"],
  [["-reducer", "-lazyOutput"], "-reducer has no value", "not set"],
  [["-reducer", " "], "command is empty", "not set"],
  [["-numReduceTasks", "two"], 'is "two"', "whole number"],
  [["-numReduceTasks", "10001"], 'is "10001"', "0 to 10,000"],
  [["-D", "lonely"], "sets nothing", "name=value"],
  [["-cmdenv", "LONELY"], "sets nothing", "NAME=value"],
  [defines({ a: "${b}", b: "${a}" }), "in terms of itself", "circle"],
  [["-partitioner", "KeyFieldBasedPartitoner"], "the partitioner", "Did you mean KeyFieldBasedPartitioner?"],
  [
    ["-reducer", "com.example.IdentityReducer"],
    "the reducer com.example.IdentityReducer",
    "hadoop-home DIR --java",
  ],
  [
    ["-partitioner", "KeyFieldBasedPartitioner", "-D", "mapred.text.key.partitioner.options=-k0,1"],
    "bad key",
    "counted from 1",
  ],
  [
    defines({ "mapred.output.compress": true, "mapred.output.compression.codec": "LzoCodec" }),
    "output codec",
    "GzipCodec",
  ],
  [["-fs", "viewfs://cluster"], "the location viewfs://cluster", "hdfs://"],
  [["-files", "a/x,b/x"], "would be shipped as x", "#NAME"],
  [["-files", "a/x#../y"], "cannot be shipped under", "no slash"],
  [["-files", "a/y"], "a/y, which the job ships, does not exist", "spelling"],
  [["-conf", "site.xml"], "site.xml does not exist", "-conf"],
])("%j is refused", async ([words, message, remedy]) => {
  const failure = { message: expect.stringContaining(message), remedy: expect.stringContaining(remedy) };
  await expect(translate([...BASIC, ...words], { "a/x": "", "b/x": "" })).rejects.toMatchObject({ failure });
});

test.for([
  [defines({ "mapreduce.job.reduce": 5 }), "Did you mean mapreduce.job.reduces?"],
  [defines({ "stream.num.map.output.key.field": 2 }), "Did you mean stream.num.map.output.key.fields?"],
  [defines({ "mapred.output.compress": "yes" }), "it stays false"],
  [defines({ "mapred.text.key.comparator.options": "-n" }), "does nothing without"],
  [
    defines({
      "mapred.output.key.comparator.class": "KeyFieldBasedComparator",
      "mapred.text.key.comparator.options": "-rn",
    }),
    "is ignored",
  ],
  [["-mapper", "tac"], "the first counts"],
  [["-archives", "a.7z"], "shipped as it is"],
])("%j gets a warning", async ([words, warning]) => {
  expect((await translate([...BASIC, ...words], { "a.7z": "" })).warnings).toEqual([
    expect.stringContaining(warning),
  ]);
});

test("properties that are the user's own, or that only a cluster uses, get none", async () => {
  const properties = {
    "shop.price": 1,
    "mapreduce.map.memory.mb": 4096,
    "mapreduce.reduce.cpu.vcores": 2,
    "mapred.child.java.opts": "-Xmx1g",
  };
  expect((await translate([...BASIC, ...defines(properties)])).warnings).toEqual([]);
});

test("shipped files may be globs, and may have commas and # in their names", async () => {
  const { files } = await translate(
    [...BASIC, "-files", "lib/*.py,lib/a.py", "-file", "c#,d", "-cacheFile", "lib/a.py#e"],
    { "lib/a.py": "", "lib/b.py": "", "c#,d": "" },
  );
  expect(files.map(({ name }) => name)).toEqual(["c#,d", "a.py", "b.py", "e"]);
});

test("a combiner's keys keep the fields that the mapper's had", async () => {
  const words = [...BASIC, "-combiner", "cat", ...defines({ "stream.num.map.output.key.fields": 2 })];
  expect((await translate(words)).combiner.stdout).toEqual({ kind: "fields", separator: "\t", count: 2 });
});

describe("-conf", () => {
  const xml = (body, head = '<?xml version="1.0"?>\n') => `${head}<configuration>\n${body}\n</configuration>\n`;
  const property = (value, more = "") =>
    `<property><name> my.value\n</name><value>${value}</value>${more}</property>`;
  const valueIn = async (...contents) => {
    const words = contents.flatMap((_, index) => ["-conf", String(index)]);
    return (await translate([...BASIC, ...words], { ...contents })).environment.my_value;
  };

  test.for([
    ["leading zeros", xml(property("007")), "007"],
    ["a space", xml(property(" ")), " "],
    ["entities", xml(property("&#9;&#x1;&amp;lt;")), "\t\x01&lt;"],
    [
      "CDATA and comments",
      xml(`<!-- ${property("no")} -->${property("a<!-- b --><![CDATA[<&amp;>]]>")}`),
      "a<&amp;>",
    ],
    ["attributes", xml('<property name="my.value" value="é"/>'), "é"],
    [
      "a style sheet",
      xml(property("é"), '<?xml version="1.0"?>\n<?xml-stylesheet type="text/xsl" href="c.xsl"?>\n'),
      "é",
    ],
    ["a byte order mark and CRLF", `\ufeff\n${xml(property("é")).replaceAll("\n", "\r\n")}`, "é"],
    ["UTF-16", Buffer.from(`\ufeff${xml(property("é"))}`, "utf16le"), "é"],
    ["Latin-1", Buffer.from(xml(property("é"), '<?xml version="1.0" encoding="ISO-8859-1"?>'), "latin1"), "é"],
    ["variables", xml(property("${env.NOT_SET_HERE:-x}${unknown}")), "x${unknown}"],
  ])("reads %s", async ([, content, expected]) => expect(await valueIn(content)).toBe(expected));

  test("a later file wins, unless the value was final", async () => {
    expect(await valueIn(xml(property("1")), xml(property("2", "<final>true</final>")), xml(property("3")))).toBe(
      "2",
    );
  });

  test.for([
    [xml("<property>\n<name>a</property>"), "at line 4"],
    ["a=b\n", "not well-formed"],
    ["<project/>", "no <configuration>"],
    [xml("<property><value>1</value></property>"), "no <name>"],
    [xml('<xi:include href="other.xml"/>'), "other.xml, which does not exist"],
    [Buffer.from(xml(property("é")), "latin1"), "is not valid UTF-8"],
  ])("refuses %j", ([content, message]) => expect(valueIn(content)).rejects.toThrow(message));
});
