import { afterEach, expect, test, vi } from "vitest";
import { streamingJob } from "../../src/hadoop/streaming/streaming-job.ts";
import { defines, IN_OUT, sandbox } from "../support/sandbox.js";

const property = (name, value, more = "") =>
  `<property><name>${name}</name><value>${value}</value>${more}</property>`;
const xml = (...body) =>
  `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">${body.join("\n")}</configuration>`;

afterEach(() => vi.unstubAllEnvs());

async function translate(files, ...words) {
  const box = sandbox({ "conf/yarn-site.xml": "", ...files });
  vi.stubEnv("HADOOP_CONF_DIR", box.path("conf"));
  const warnings = [];
  const spec = await streamingJob([...IN_OUT, "-mapper", "cat", ...words.flat()], {
    directory: box.dir,
    onWarning: (text) => warnings.push(text),
  });
  return { ...spec, warnings, dir: box.dir };
}

test("the site's files yield to -conf, unless a value is final, and that to -D", async () => {
  const { environment, reduces, warnings } = await translate(
    {
      "conf/core-site.xml": xml(
        property("a", "core"),
        property("b", "core"),
        property("mapred.reduce.tasks", 3, "<final> true </final>"),
      ),
      "conf/mapred-site.xml": xml(
        property("a", "mapred"),
        property("b", ""),
        property("c", "${a}/${d}"),
        "<property/>",
      ),
      "job.xml": xml(property("mapreduce.job.reduces", 5), property("d", "job"), property("e", "job")),
    },
    ["-conf", "job.xml", "-De=given"],
  );
  expect({ ...environment, reduces }).toMatchObject({
    a: "mapred",
    b: "core",
    c: "mapred/job",
    e: "given",
    reduces: 3,
  });
  expect(warnings).toEqual([
    expect.stringMatching(/job.xml cannot change mapreduce.job.reduces, which is final in .*core-site.xml/),
  ]);
});

test("includes start from the file that has them, and may fall back", async () => {
  const { environment } = await translate({
    "conf/core-site.xml": `<!-- A licence. -->\n<?xml version="1.0"?>\n${xml(
      '<xi:include href="more/a.xml"/>',
      `<xi:include href="gone.xml"><xi:fallback>${property("c", "fallback")}</xi:fallback></xi:include>`,
      `<xi:include href="more/b.xml"><xi:fallback>${property("b", "unused")}</xi:fallback></xi:include>`,
    )}`,
    "conf/more/a.xml": xml('<xi:include href="b.xml"/>', property("a", "${b}!")),
    "conf/more/b.xml": property("b", "bare"),
  });
  expect(environment).toMatchObject({ a: "bare!", b: "bare", c: "fallback" });
});

test.for([
  ['<xi:include href="core-site.xml"/>', "in a circle"],
  ['<xi:include href="https://example.invalid/a.xml"/>', "no local file"],
  ["<property><name>a</name><value>1</value><name>b</name><value>2</value></property>", "more than one <name>"],
])("%s is refused", ([body, message]) =>
  expect(translate({ "conf/core-site.xml": xml(body) })).rejects.toThrow(message),
);

test("a real cluster's files neither warn, nor move a job's paths, nor give tasks their secrets", async () => {
  const site = {
    "fs.defaultFS": "hdfs://namenode.invalid:8020",
    "fs.s3a.secret.key": "hush",
    "javax.jdo.option.ConnectionPassword": "hush",
    "yarn.nodemanager.aux-services": "mapreduce_shuffle",
    "mapreduce.job.end-notification.max.attempts": 5,
    "mapreduce.vendor.feature": true,
    "mapreduce.map.output.compress": true,
    "mapreduce.map.output.compress.codec": "com.hadoop.compression.lzo.LzoCodec",
    "loop.a": "${loop.b}",
    "loop.b": "${loop.a}",
    "hadoop.tmp.dir": "/tmp/hadoop-${user.name}",
  };
  const spec = await translate(
    { "conf/core-site.xml": xml(...Object.entries(site).map((pair) => property(...pair))) },
    "-Dmy.password=mine",
  );
  expect(spec).toMatchObject({
    warnings: [],
    input: { patterns: [`${spec.dir}/in`] },
    environment: { my_password: "mine", hadoop_tmp_dir: expect.not.stringContaining("$") },
  });
  expect(JSON.stringify(spec)).not.toContain("hush");
});

test("a local file system that the command names takes hdfs:/// paths, and leaves bare ones alone", async () => {
  vi.stubEnv("HADOOP_USER_NAME", "ann");
  const spec = await translate({ "map.py": "" }, [
    "-fs",
    "file:///mnt/a*",
    "-input",
    "hdfs:///logs/{a,b},file:///etc/x",
    "-files",
    "map.py",
  ]);
  expect(spec).toMatchObject({
    input: { patterns: [`${spec.dir}/in`, "/mnt/a\\*/logs/{a,b}", "/etc/x"] },
    output: { path: `${spec.dir}/out` },
    files: [{ source: `${spec.dir}/map.py` }],
  });
});

test.for([
  ["fs.defaultFs", "Did you mean fs.defaultFS?"],
  ["fs.s3a.acess.key", "Did you mean fs.s3a.access.key?"],
  ["mapreduce.reduce.tasks", "Did you mean mapred.reduce.tasks?"],
  ["mapreduce.map.java.opt", "Did you mean mapreduce.map.java.opts?"],
  ["mapreduce.something.new", "only passed to the programs"],
  ["job.end.notification.url", "howdah job wait"],
  ["mapreduce.job.map.class", "Use `-mapper`"],
])("%s gets a warning", async ([name, text]) => {
  expect((await translate({}, defines({ [name]: "x" }))).warnings).toEqual([expect.stringContaining(text)]);
});

test("a slip in the site's files gets a warning too", async () => {
  const { warnings } = await translate({ "conf/mapred-site.xml": xml(property("mapreduce.job.quuename", "etl")) });
  expect(warnings).toEqual([expect.stringContaining("Did you mean mapreduce.job.queuename?")]);
});

test("with a HADOOP_CONF_DIR that is missing, the file shell takes no path for a local one", async () => {
  const box = sandbox({ precious: "" });
  box.env.HADOOP_CONF_DIR = "gone";
  expect(await box.howdah("fs", "-rm", "precious")).toMatchObject({
    code: 255,
    stderr: expect.stringContaining("gone"),
  });
  expect(box.has("precious")).toBe(true);
});

test("a class that would change the result is refused", async () => {
  await expect(translate({}, "-Dmapred.output.value.groupfn.class=a.b.Groups")).rejects.toMatchObject({
    code: "UNSUPPORTED",
  });
});

test("under howdah, a missing jar and a file: file system change nothing, and a signature reaches no task", async () => {
  const warnings = [];
  const { dir } = sandbox();
  const words = [
    "-libjars",
    "no.jar",
    "-fs",
    "file:///elsewhere",
    "-D",
    "fs.azure.sas.box.example=signed",
    "-input",
    "in",
    "-output",
    "out",
  ];
  const spec = await streamingJob(words, { directory: dir, onWarning: (text) => warnings.push(text) });
  expect([spec.input.patterns, spec.output.path, spec.files]).toEqual([[`${dir}/in`], `${dir}/out`, []]);
  expect(warnings.join()).toContain("no.jar is left out");
  expect(JSON.stringify(spec)).not.toContain("signed");
});
