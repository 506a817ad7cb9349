// The releases of Hadoop and of Java that the adapter works with. The other tests use Hadoop 3.4 on the system's Java.

import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hadoopHome } from "../support/hadoop-home.js";
import { comparableCounters, QUICK_JVM } from "../support/hadoop-reference.js";
import { jobJar, libraryFolder } from "../support/java.js";
import { PROJECT, sandbox } from "../support/sandbox.js";

const ON_JAVA_8 = { JAVA_HOME: process.env.JDK_8 };
const ON_SYSTEM_JAVA = { JAVA_HOME: "" };
const INPUT = { "readings/january": "oslo\t-4\nlima\t22\noslo\t3\n", "words/one": "one two\n" };

const makeHome = (box, options, env) => hadoopHome(box, { options: ["--default-fs", "/", ...options], env });

/** Runs one job of each API, and returns the release of Java that the tasks ran on. */
async function runJobs(box, home, env) {
  await home.sh("rm -rf out");
  const words = ["jar", await jobJar("model"), "Scenarios", `-Dmapred.child.java.opts=${QUICK_JVM} -showversion`];
  const run = home.start(["hadoop", words, "OldApi", "Serializables"], { HADOOP_OPTS: QUICK_JVM, ...env });
  const { code, stdout, stderr } = await run.done;
  expect([code, stdout], stderr).toEqual([0, "OldApi: 2, 3 records\n"]);
  expect(box.read("out/Serializables/part-r-00000")).toBe("4\t[lima, oslo]\n");
  expect(comparableCounters(stderr)[0]).toMatchObject({
    "Map-Reduce Framework: Combine output records": 2,
    "Lines by file: january": 3,
  });
  const log = await box.howdah("job", "logs", /job_\d+_\d+/.exec(stderr)[0]);
  return /version "(1\.8|\d+)/.exec(log.stdout)?.[1];
}

const firstLine = (text) => text.split("\n")[0];

test("Hadoop 3.3, from an installation's folders and compiled by JDK 8, runs on Java 8 and later", async () => {
  const box = sandbox(INPUT);
  for (const name of readdirSync(libraryFolder("hadoop-3.3.6"))) {
    const folder = name.startsWith("hadoop-") ? "common" : "common/lib";
    cpSync(join(libraryFolder("hadoop-3.3.6"), name), box.path(`installed/share/hadoop/${folder}/${name}`));
  }
  const home = await makeHome(box, ["--hadoop-libs", "installed"], ON_JAVA_8);
  await home.sh("rm -r installed");
  expect(firstLine(await home.output("hadoop", "version"))).toBe("Hadoop 3.3.6");
  expect(await runJobs(box, home, ON_JAVA_8)).toBe("1.8");
  expect(Number(await runJobs(box, home, ON_SYSTEM_JAVA))).toBeGreaterThanOrEqual(17);
});

test("Hadoop 3.4, fetched by Maven and compiled by the system's JDK, runs on Java 8", async () => {
  const box = sandbox(INPUT);
  const home = await makeHome(box, ["--java"], ON_SYSTEM_JAVA);
  expect(firstLine(await home.output("hadoop", "version"))).toBe("Hadoop 3.4.2");
  expect(await runJobs(box, home, ON_JAVA_8)).toBe("1.8");
});

test("Hadoop 3.5 runs on Java 17, and says that it needs that", async () => {
  const box = sandbox(INPUT);
  const home = await makeHome(box, ["--hadoop-libs", libraryFolder("hadoop-3.5.0")], ON_SYSTEM_JAVA);
  expect(firstLine(await home.output("hadoop", "version"))).toBe("Hadoop 3.5.0");
  expect(Number(await runJobs(box, home, ON_SYSTEM_JAVA))).toBeGreaterThanOrEqual(17);
  const { code, stderr } = await home.start(["hadoop", "jar", await jobJar("model"), "Scenarios"], ON_JAVA_8).done;
  expect([code, stderr]).toEqual([1, expect.stringContaining("needs Java 17 or later")]);
});

test("the adapter compiles without a warning", async () => {
  const box = sandbox();
  const folder = join(PROJECT, "java");
  const sources = readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".java"))
    .map((name) => join(folder, name));
  const options = ["-Xlint:all", "-Werror", "--release", "8", "-proc:none", "-d", "."];
  const classPath = join(libraryFolder("hadoop-3.4.2"), "*");
  const compiled = await box.spawn(["javac", `-J${QUICK_JVM}`, ...options, "-classpath", classPath, ...sources])
    .done;
  expect(compiled).toEqual({ code: 0, stdout: "", stderr: "" });
});
