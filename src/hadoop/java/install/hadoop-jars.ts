// Puts Hadoop's jars into a home. They are copied, because jobs ship them, and so that the old Hadoop can be removed.

import { constants, copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { listJars } from "../../../jvm/list-jars.ts";
import { badOptionError } from "../../../model/errors.ts";
import { HADOOP_VERSION } from "../../../model/hadoop-home.ts";
import { removeTree } from "../../../storage/local-fs/file-operations.ts";
import { hadoopJarsFolderOf, hasJava, STREAMING_JAR_NAME_PATTERN } from "../layout.ts";
import { buildAdapter, findJarsWithDefaults } from "./adapter.ts";
import { requireJdkTool, runTool } from "./run-tool.ts";

/** The folders that an installation's `hadoop classpath` prints, in its order. */
const INSTALLATION_FOLDERS = ["common/lib", "common", "hdfs", "hdfs/lib", "mapreduce", "yarn/lib", "yarn"];
const COPY_DEPENDENCIES_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
const PINNED_ARTIFACTS = [
  ["org.apache.hadoop", "hadoop-client-api", HADOOP_VERSION],
  ["org.apache.hadoop", "hadoop-client-runtime", HADOOP_VERSION],
  ["org.slf4j", "slf4j-reload4j", "1.7.36"],
  ["org.apache.hadoop", "hadoop-streaming", HADOOP_VERSION],
  // An installation has these on its class path, and programs such as the streaming jar, Pig and Hive rely on that. The
  // client jars have only renamed copies.
  ["commons-cli", "commons-cli", "1.9.0"],
  ["commons-codec", "commons-codec", "1.15"],
  ["commons-collections", "commons-collections", "3.2.2"],
  ["commons-io", "commons-io", "2.16.1"],
  ["org.apache.commons", "commons-lang3", "3.17.0"],
];

/**
 * Sets a home up for Java jobs, with the jars of `source`, or with a pinned Hadoop from Maven if that is undefined.
 * The home's earlier jars stay in place unless the adapter compiles against the new ones.
 */
export function installJava(home: string, source: string | undefined): void {
  requireJdkTool("javac");
  const destination = hadoopJarsFolderOf(home);
  mkdirSync(dirname(destination), { recursive: true });
  const work = mkdtempSync(`${destination}.new-`);
  try {
    const jars = join(work, "lib");
    if (source === undefined) downloadJars(work, jars);
    else copyJars(source, jars);
    buildAdapter(home, jars);
    if (existsSync(destination)) renameSync(destination, join(work, "old"));
    renameSync(jars, destination);
  } finally {
    removeTree(work);
  }
}

function downloadJars(work: string, destination: string): void {
  const dependencies = PINNED_ARTIFACTS.map(
    ([group, artifact, version]) =>
      `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`,
  );
  writeFileSync(
    join(work, "pom.xml"),
    `<project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>howdah</groupId><artifactId>hadoop-home</artifactId><version>1</version>
      <dependencies>${dependencies.join("")}</dependencies>
    </project>`,
  );
  runTool("mvn", ["--batch-mode", "--quiet", COPY_DEPENDENCIES_GOAL, `-DoutputDirectory=${destination}`], {
    folder: work,
    remedy: "--java needs Maven and a repository that it can reach. Without them, use --hadoop-libs DIR.",
  });
}

function copyJars(source: string, destination: string): void {
  const installationFolders = INSTALLATION_FOLDERS.map((folder) => join(source, "share/hadoop", folder));
  const jars = [source, ...installationFolders, hadoopJarsFolderOf(source)].flatMap(listJars);
  const toolJars = listJars(join(source, "share/hadoop/tools/lib"));
  // If the source is another of Howdah's homes, its streaming jar there is only a placeholder.
  if (!hasJava(source)) jars.push(...toolJars.filter((jar) => STREAMING_JAR_NAME_PATTERN.test(basename(jar))));
  mkdirSync(destination);
  for (const jar of jars) {
    const copy = join(destination, basename(jar));
    if (!existsSync(copy)) copyFileSync(jar, copy, constants.COPYFILE_FICLONE);
  }
  if (findJarsWithDefaults(destination).length > 0) return;
  throw badOptionError(
    `${source} has neither hadoop-client-api nor hadoop-common among its jars.`,
    "Give --hadoop-libs the top folder of a Hadoop installation, or a folder of Hadoop's jars.",
  );
}
