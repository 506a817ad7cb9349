// The commands of a Hadoop home that has Java, and their errors.

import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { QUICK_JVM, quickJavaHome } from "../support/hadoop-reference.js";
import { jobJar, libraryFolder } from "../support/java.js";
import { HOWDAH, python, sandbox } from "../support/sandbox.js";

test("a driver gets its arguments, HADOOP_OPTS and HADOOP_CLASSPATH, and gives its exit code", async () => {
  const box = sandbox({ "extra/on-class-path.txt": "" });
  const home = await quickJavaHome(box);
  const jar = await jobJar("commands");
  const env = { HADOOP_OPTS: `${QUICK_JVM} -Dfrom.opts="a b"`, HADOOP_CLIENT_OPTS: "-Dfrom.client.opts=c" };
  const byJar = await home.start(["yarn", "jar", jar, "Report", "7", "two words", ""], env).done;
  expect(byJar).toEqual({ code: 7, stdout: "7|two words|\na b c\nfalse\n", stderr: "" });
  const byClass = await home.start(["hadoop", "Report", "0"], { HADOOP_CLASSPATH: `${jar}:extra` }).done;
  expect(byClass).toEqual({ code: 0, stdout: "0\nnull null\ntrue\n", stderr: "" });
  expect(box.leftovers()).toEqual([]);
});

test("any JVM with `hadoop classpath` submits to Howdah", async () => {
  const box = sandbox({ in: "b a\nb\n" });
  const home = await quickJavaHome(box);
  const entries = (await home.output("hadoop", "classpath")).trimEnd().split(":");
  const globbed = (await home.output("hadoop", "classpath", "--glob")).trimEnd().split(":");
  expect(entries.at(-1)).toBe(join(home.dir, "share/hadoop/lib/*"));
  expect(globbed).toEqual(
    expect.arrayContaining([
      ...entries.slice(0, -1),
      join(home.dir, "share/hadoop/lib/hadoop-client-api-3.4.2.jar"),
    ]),
  );
  expect(globbed.join()).not.toContain("*");

  const classPath = [...entries, await jobJar("basic")].join(":");
  const { code, stderr } = await box.spawn(["java", QUICK_JVM, "-cp", classPath, "CountWords", "in", "out"]).done;
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/Running job_\d+_\d+ .* locally/);
  expect(box.read("out/part-r-00000")).toBe("a\t1\nb\t2\n");
});

/** Copies a jar, and marks its classes as compiled for Java 99. */
const MAKE_NEWER_JAR = `
import sys, zipfile
with zipfile.ZipFile(sys.stdin.read()) as old, zipfile.ZipFile("newer.jar", "w") as new:
    data = old.read("Report.class")
    new.writestr("Report.class", data[:7] + bytes([99 + 44]) + data[8:])
`;

test("a missing JDK, a missing class and a jar for a newer Java each get their remedy", async () => {
  const box = sandbox();
  const home = await quickJavaHome(box);
  const jar = await jobJar("commands");
  python(MAKE_NEWER_JAR, { cwd: box.dir, input: jar });
  const fails = (code, pattern) => ({ code, stderr: expect.stringMatching(pattern) });
  expect(await home.run("hadoop", "jar", jar, "Reprot")).toMatchObject(
    fails(1, /ClassNotFoundException: Reprot[^]*must include its package/),
  );
  expect(await home.run("hadoop", "jar", "newer.jar", "Report")).toMatchObject(
    fails(1, /needs Java 99 or later\. Point JAVA_HOME/),
  );

  const withoutJava = { PATH: box.dir, JAVA_HOME: "" };
  expect(await home.start([join(home.dir, "bin/hadoop"), "jar", jar], withoutJava).done).toMatchObject(
    fails(255, /need `java`[^]*Install a JDK/),
  );
  const setUp = [...HOWDAH, "hadoop-home", "other", "--hadoop-libs"];
  const withoutCompiler = await box.spawn([...setUp, libraryFolder("hadoop-3.4.2")], withoutJava).done;
  expect(withoutCompiler.stderr).toMatch(/need `javac`[^]*Install a JDK/);
  const withoutHadoop = await box.spawn([...setUp, libraryFolder("examples")]).done;
  expect(withoutHadoop.stderr).toContain("has neither hadoop-client-api nor hadoop-common");
  expect([withoutCompiler.code, withoutHadoop.code]).not.toContain(0);
});

test("the adapter is built again after an upgrade, and only then", async () => {
  const box = sandbox();
  const home = await quickJavaHome(box);
  const adapter = join(home.dir, "share/hadoop/howdah/howdah-adapter.jar");
  const stamp = `${adapter}.sha256`;
  const before = { inode: statSync(adapter).ino, digest: readFileSync(stamp, "utf8") };
  await home.output("hadoop", "classpath");
  expect(statSync(adapter).ino).toBe(before.inode);

  // The file is a hard link that other tests' homes share.
  rmSync(stamp);
  writeFileSync(stamp, "the digest of an earlier release's source");
  await home.output("hadoop", "classpath");
  expect(statSync(adapter).ino).not.toBe(before.inode);
  expect(readFileSync(stamp, "utf8")).toBe(before.digest);
});
