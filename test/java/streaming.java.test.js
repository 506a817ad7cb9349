// Streaming jobs that name Java classes, and `mapred job -submit`.

import { cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { formatConfigurationXml } from "../../src/system/hadoop-home.ts";
import { hadoopHome } from "../support/hadoop-home.js";
import { fullJavaHome, javaHome, jobJar, libraryFolder } from "../support/java.js";
import { countersIn, sandbox } from "../support/sandbox.js";

const ON_LOCAL_PATHS = { options: ["--default-fs", "/"] };
const STREAMING = ["mapred", "streaming"];

test("a job with its own partitioner, comparator and output format runs shipped scripts", async () => {
  const box = sandbox({
    "in/1": "b aa\nb\n",
    "in/2": "a cc\n",
    "in/3": "aa\n",
    // Neither script is executable.
    "split.sh": "#!/bin/sh\necho reporter:counter:Own,maps,1 >&2\ntr ' ' '\\n'\n",
    "rank.sh": '#!/bin/sh\ncut -f1 | uniq -c | awk \'{ print $2 "\\t" $1 " " ENVIRON["WORD"] " " NR }\'\n',
  });
  const installation = box.path("installation/share/hadoop");
  cpSync(libraryFolder("hadoop-3.4.2"), `${installation}/common`, { recursive: true });
  cpSync(libraryFolder("hadoop-extras"), `${installation}/tools/lib`, { recursive: true });
  cpSync(`${installation}/tools/lib/commons-cli-1.9.0.jar`, `${installation}/common/lib/commons-cli-1.9.0.jar`);
  const home = await hadoopHome(box, { options: [...ON_LOCAL_PATHS.options, "--hadoop-libs", "installation"] });

  const { code, stderr } = await home.run(
    ["hadoop", "jar", home.jar, "-input", "in/1", "in/2", "-input", "in/3", "-output", "out"],
    ["-mapper", "split.sh", "-reducer", "./rank.sh", "-files", "split.sh", "-file", "rank.sh"],
    ["-partitioner", "ByLength", "-outputformat", "FolderPerKey", "-libjars", await jobJar("streaming")],
    ["-Dmapreduce.job.output.key.comparator.class=Descending", "-numReduceTasks", "2", "-cmdenv", "WORD=rank"],
    ["-D", "mapreduce.map.java.opts=-Xss2m", "--priority", "high", "--memory", "1G", "-jt", "local"],
  );
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("The job runs in Java, because of the");
  expect(stderr).not.toContain("has no effect");
  expect(box.list("out")).toEqual(["_SUCCESS", "a", "aa", "b", "cc"]);
  expect(
    ["cc/part-00000", "aa/part-00000", "b/part-00001", "a/part-00001"].map((f) => box.read(`out/${f}`)),
  ).toEqual(["cc\t1 rank 1\n", "aa\t2 rank 2\n", "b\t2 rank 1\n", "a\t1 rank 2\n"]);
  expect(countersIn(stderr).Own).toEqual({ maps: "3" });
  expect(await home.output("mapred", "job", "-list", "all")).toMatch(/SUCCEEDED.*HIGH/);
  await expect.poll(box.leftovers).toEqual([]);
});

test("Avro files are written and read, and the named jar may hold a mapper", async () => {
  const box = sandbox({ in: "one\ntwo\n" });
  const home = await fullJavaHome(box, ON_LOCAL_PATHS);
  cpSync(await jobJar("streaming"), box.path("site-streaming.jar"));
  const avroJars = ["-libjars", `${libraryFolder("formats")}/*`];
  await home.output(
    ["hadoop", "jar", "site-streaming.jar", ...avroJars, "-input", "in", "-output", "avro", "-mapper", "Shout"],
    ["-reducer", "NONE", "-outputformat", "org.apache.avro.mapred.AvroTextOutputFormat"],
  );
  await home.output(
    [...STREAMING, ...avroJars, "-input", "avro", "-output", "text", "-mapper", "cat", "-reducer", "NONE"],
    ["-inputformat", "org.apache.avro.mapred.AvroAsTextInputFormat"],
  );
  expect(box.read("avro/part-00000.avro")).toMatch(/^Obj/);
  expect(await home.output("hadoop", "fs", "-cat", box.path("text/part-*"))).toBe("ONE\t!\t\nTWO\t!\t\n");
});

test("such a job fails with Hadoop's exit codes, and a job without Java classes starts no JVM", async () => {
  const box = sandbox({ in: "a\n" });
  const home = await fullJavaHome(box, ON_LOCAL_PATHS);
  const job = [...STREAMING, "-input", "in", "-reducer", "NONE", "-libjars", await jobJar("streaming")];
  const inJava = [...job, "-output", "out", "-outputformat", "FolderPerKey"];
  const expectFailure = async (words, exitCode, text) => {
    const { code, stderr } = await home.run(words);
    expect([code, stderr]).toEqual([exitCode, expect.stringContaining(text)]);
    expect(box.has("out")).toBe(false);
  };
  await expectFailure([...inJava, "-mapper", "false", "-Dmapreduce.map.maxattempts=1"], 1, "failed with code 1");
  await expectFailure([...job, "-output", "out", "-outputformat", "a.b.Gone"], 1, "class not found : a.b.Gone");
  await expectFailure([...inJava, "--overwrite"], 1, "--overwrite for a streaming job that runs in Java");
  rmSync(`${home.dir}/share/hadoop/lib/hadoop-streaming-3.4.2.jar`);
  await expectFailure(inJava, 1, "a folder that also has hadoop-streaming");

  const builtIn = await home.run(job, "-output", "out", "-mapper", "cat", "-Dmapreduce.job.tags=a");
  expect([builtIn.code, builtIn.stderr]).toEqual([0, expect.stringContaining("mapreduce.job.tags has no effect")]);
});

test("mapred job -submit runs the job that a file describes", async () => {
  const properties = {
    "mapreduce.job.jar": await jobJar("streaming"),
    "mapred.mapper.class": "Shout",
    "mapreduce.job.output.key.class": "org.apache.hadoop.io.Text",
    "mapreduce.input.fileinputformat.inputdir": "in",
    "mapreduce.output.fileoutputformat.outputdir": "out",
  };
  const box = sandbox({ in: "b\na\n", "job.xml": formatConfigurationXml(properties) });
  const home = await javaHome(box, ON_LOCAL_PATHS);
  const [, id] = /^Created job (job_\S+)$/m.exec(await home.output("mapred", "job", "-submit", "job.xml"));
  await expect
    .poll(() => home.output("mapred", "job", "-status", id), { timeout: 120_000, interval: 1000 })
    .toContain("Job state: SUCCEEDED");
  expect(box.read("out/part-r-00000")).toBe("A\t!\nB\t!\n");
  expect((await home.run("mapred", "job", "-submit", "gone.xml")).stderr).toContain("gone.xml does not exist");
});
