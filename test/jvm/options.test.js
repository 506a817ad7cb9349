import { expect, test } from "vitest";
import { expandTaskJvmOptions, findMaxHeapBytes, splitJvmOptions } from "../../src/jvm/jvm-options.ts";
import { findJavaRemedy } from "../../src/jvm/remedies.ts";

test.each([
  ["", []],
  [" -Xmx1g \n -ea ", ["-Xmx1g", "-ea"]],
  [`-Da="b c" '-Dd=e "f"' -Dg=''`, ["-Da=b c", '-Dd=e "f"', "-Dg="]],
])("the options %j are %j", (text, options) => {
  expect(splitJvmOptions(text)).toEqual(options);
});

test.each([
  [["-Xms1g"], undefined],
  [["-Xmx4096"], 4096],
  [["-Xmx1G", "-ea", "-Xmx200m"], 200 * 2 ** 20],
])("the heap of %j is %j bytes", (options, bytes) => {
  expect(findMaxHeapBytes(options)).toBe(bytes);
});

test("a task's options are filled in as under YARN", () => {
  const task = { attempt: "attempt_1", logFolder: "/logs", variables: { PWD: "/work" } };
  const options = ["-Xloggc:<LOG_DIR>/@taskid@.gc", "-Dpath=$PWD:${PWD}:{{PWD}}", "$UNSET"];
  expect(expandTaskJvmOptions(options, task)).toEqual(["-Xloggc:/logs/attempt_1.gc", "-Dpath=/work:/work:/work"]);
});

test.each([
  [
    "UnsupportedClassVersionError: A has been compiled by … (class file version 65.0), this",
    "task",
    "needs Java 21",
  ],
  ["java.lang.NoClassDefFoundError: a/B", "task", "-libjars"],
  ["java.lang.ClassNotFoundException: a.B", "driver", "HADOOP_CLASSPATH"],
  ["java.lang.OutOfMemoryError: Java heap space", "driver", "HADOOP_CLIENT_OPTS"],
])("%s in a %s has a remedy", (trace, place, remedy) => {
  expect(findJavaRemedy(trace, place)).toContain(remedy);
});

test("a job's own exception has no special remedy", () => {
  expect(findJavaRemedy("java.io.IOException: no", "task")).toBeUndefined();
});
