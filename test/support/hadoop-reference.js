// Runs one Java driver on Howdah and on real Hadoop, so that a test can compare what the two did. Real Hadoop is the same
// jars without the adapter, in its local mode.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { formatPropertyXml } from "../../src/system/hadoop-home.ts";
import { javaHome, libraryFolder } from "./java.js";
import { countersIn, sandbox } from "./sandbox.js";

/** These JVMs live for seconds, so the optimizing compiler would only take the cores from other tests. */
export const QUICK_JVM = "-XX:TieredStopAtLevel=1";

/**
 * Counters of time, memory, scheduling, intermediate files, and the errors of Hadoop's own shuffle. Hadoop's counts of
 * local bytes also include its .crc files.
 */
const GROUPS_THAT_DIFFER = /^((File System|Job|File Input Format|File Output Format) Counters|Shuffle Errors)$/;
const COUNTERS_THAT_DIFFER =
  /\(ms\)|\(bytes\)|^Spilled Records|^Map output materialized bytes|^Reduce shuffle bytes|^Input split bytes/;
const SYNC_MARKER_BYTES = 16;

const LOG_SETTINGS = new URL("../../java/resources/log4j.properties", import.meta.url);
/** Hadoop's local tasks would print their own counters among the job's. */
const QUIET_TASKS = "log4j.rootLogger=WARN,console\nlog4j.logger.org.apache.hadoop.mapreduce.Job=INFO\n";

const siteFile = (properties) =>
  `<configuration>${Object.entries(properties)
    .map(([name, value]) => formatPropertyXml(name, value))
    .join("")}</configuration>`;

/** A Java home on plain local paths, whose JVMs start with little work. */
export function quickJavaHome(box, { env, ...settings } = {}) {
  box.write({ "../conf/mapred-site.xml": siteFile({ "mapred.child.java.opts": QUICK_JVM }) });
  return javaHome(box, {
    name: "../home",
    options: ["--default-fs", "/"],
    env: { HADOOP_CONF_DIR: box.path("../conf"), HADOOP_OPTS: QUICK_JVM, ...env },
    ...settings,
  });
}

/** Makes a sandbox with `files` for each system. `classPath` is added to the class path of each driver. */
export async function bothSystems(files, { classPath = [] } = {}) {
  const howdah = sandbox(files);
  const hadoop = sandbox(files);
  const home = await quickJavaHome(howdah, { env: { HADOOP_CLASSPATH: classPath.join(":") } });
  hadoop.write({
    "../conf/log4j.properties": `${readFileSync(LOG_SETTINGS)}${QUIET_TASKS}`,
    "../conf/core-site.xml": siteFile({ "hadoop.tmp.dir": hadoop.temp }),
    "../conf/mapred-site.xml": siteFile({
      "mapreduce.jobtracker.staging.root.dir": join(hadoop.temp, "staging"),
      "mapreduce.client.progressmonitor.pollinterval": "25",
      "mapreduce.client.completion.pollinterval": "25",
      "mapreduce.task.io.sort.mb": "4",
    }),
  });
  const hadoopClassPath = [hadoop.path("../conf"), join(libraryFolder("hadoop-3.4.2"), "*"), ...classPath].join(
    ":",
  );
  // The job's jar is on the JVM's class path, where a task has it under YARN.
  const runJar = (jar) => ["java", QUICK_JVM, "-cp", `${hadoopClassPath}:${jar}`, "org.apache.hadoop.util.RunJar"];
  return {
    howdah,
    hadoop,
    home,
    /** Runs `hadoop jar WORDS…` on both. Each result has the exit code, the output, and the counters of each job. */
    async jar(...words) {
      const runs = await Promise.all([
        home.run("hadoop", "jar", words),
        hadoop.spawn([...runJar(words[0]), ...words]).done,
      ]);
      const [onHowdah, onHadoop] = runs.map((run) => ({ ...run, counters: comparableCounters(run.stderr) }));
      return { howdah: onHowdah, hadoop: onHadoop };
    },
  };
}

/** The counters of each job in a log, as `{ "group: name": value }`, without those that differ from run to run. */
export function comparableCounters(log) {
  const blocks = log.split(/^(?=.* mapreduce\.Job: Counters: )/m).slice(1);
  return blocks.map((block) => {
    const groups = Object.entries(countersIn(block)).filter(([group]) => !GROUPS_THAT_DIFFER.test(group.trim()));
    const counters = groups.flatMap(([group, values]) =>
      Object.entries(values)
        .filter(([name]) => !COUNTERS_THAT_DIFFER.test(name))
        .map(([name, value]) => [`${group}: ${name}`, Number(value)]),
    );
    return Object.fromEntries(counters);
  });
}

/** The files under a folder of a sandbox, without .crc files. A large or binary file is given by its digest. */
export function filesIn(box, folder) {
  const entries = readdirSync(box.path(folder), { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((entry) => entry.isFile() && !entry.name.endsWith(".crc"))
    .map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [relative(box.path(folder), path), summarize(readFileSync(path))]));
}

function summarize(bytes) {
  const text = bytes.toString("latin1");
  if (text.length < 10_000 && /^[\t\n -~]*$/.test(text)) return text;
  const content = text.startsWith("SEQ\u0006") ? withoutSyncMarkers(text) : text;
  return `${bytes.length} bytes, ${createHash("sha256").update(content, "latin1").digest("hex")}`;
}

/** A SequenceFile's sync marker is random. It ends the header, which here has short class names and no metadata. */
function withoutSyncMarkers(text) {
  const afterName = (start) => start + 1 + text.charCodeAt(start);
  const flagsStart = afterName(afterName(4));
  const isCompressed = text.charCodeAt(flagsStart) === 1;
  const markerStart = (isCompressed ? afterName(flagsStart + 2) : flagsStart + 2) + 4;
  return text.replaceAll(text.slice(markerStart, markerStart + SYNC_MARKER_BYTES), "");
}
