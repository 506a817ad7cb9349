// Compiles the adapter, whose source is in this package's folder `java`, against the Hadoop that a home has.

import { createHash } from "node:crypto";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { howdahError, systemErrorCode } from "../../../model/errors.ts";
import { removeTree, replaceFile } from "../../../storage/local-fs/file-operations.ts";
import { formatPropertyXml } from "../../../system/hadoop-home.ts";
import { packageFilePath } from "../../../system/package-files.ts";
import { adapterJarOf, hadoopJarsFolderOf } from "../layout.ts";
import { ADAPTER_DEFAULTS } from "./defaults.ts";
import { requireJdkTool, runTool } from "./run-tool.ts";

const SOURCE_FOLDER = packageFilePath("java");
const COMMENT_OR_DESCRIPTION_PATTERN = /\s*(<!--.*?-->|<description>.*?<\/description>)/gs;
const COMPILE_REMEDY =
  "Use Hadoop 3.3 or later, with its client or MapReduce jars and its logging jars. Hadoop 3.5 needs a JDK of Java 17 or later.";

/** The file that holds the digest of the source from which the home's adapter was built. */
const stampFileOf = (home: string) => `${adapterJarOf(home)}.sha256`;

/** Builds the home's adapter again if Howdah has been upgraded since. */
export function updateAdapter(home: string): void {
  const stamp = stampFileOf(home);
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digestSource()) return;
  try {
    buildAdapter(home, hadoopJarsFolderOf(home));
  } catch (error) {
    if (!["EACCES", "EROFS"].includes(systemErrorCode(error) ?? "")) throw error;
    throw howdahError(
      "PERMISSION_DENIED",
      `The Java adapter in ${home} is from another release of Howdah, and you cannot replace it.`,
      `Ask the folder's owner to run \`howdah hadoop-home ${home}\`.`,
    );
  }
}

export function buildAdapter(home: string, hadoopJars: string): void {
  const jar = adapterJarOf(home);
  mkdirSync(dirname(jar), { recursive: true });
  const work = mkdtempSync(`${jar}.new-`);
  try {
    const classes = join(work, "classes");
    cpSync(join(SOURCE_FOLDER, "resources"), classes, { recursive: true });
    compile(classes, hadoopJars);
    writeDefaults(classes, hadoopJars);
    runTool(requireJdkTool("jar"), ["c0Mf", "../adapter.jar", "."], { folder: classes, remedy: COMPILE_REMEDY });
    renameSync(join(work, "adapter.jar"), jar);
    replaceFile(stampFileOf(home), digestSource());
  } finally {
    removeTree(work);
  }
}

/** Returns the jars that hold core-default.xml, mapred-default.xml and yarn-default.xml. */
export function findJarsWithDefaults(hadoopJars: string): string[] {
  return readdirSync(hadoopJars)
    .filter((name) =>
      /^hadoop-(client-api|common|mapreduce-client-core|yarn-common)(-\d.*)?(?<!-tests|-sources)\.jar$/.test(name),
    )
    .map((name) => join(hadoopJars, name));
}

/** The bytecode is for Java 8, because a worker's Java may be older than this machine's. */
function compile(classes: string, hadoopJars: string): void {
  const javac = requireJdkTool("javac");
  const options = { folder: classes, remedy: COMPILE_REMEDY };
  const isJava8 = /^javac 1\.8/m.test(runTool(javac, ["-version"], options));
  const sources = listSourceFiles().filter((file) => file.endsWith(".java"));
  const flags = [...(isJava8 ? [] : ["--release", "8"]), "-encoding", "UTF-8", "-nowarn", "-proc:none", "-d", "."];
  const paths = sources.map((file) => join(SOURCE_FOLDER, file));
  runTool(javac, [...flags, "-classpath", join(hadoopJars, "*"), ...paths], options);
}

function writeDefaults(classes: string, hadoopJars: string): void {
  const options = { folder: classes, remedy: COMPILE_REMEDY };
  for (const jar of findJarsWithDefaults(hadoopJars))
    runTool(requireJdkTool("jar"), ["xf", jar, ...Object.keys(ADAPTER_DEFAULTS)], options);
  for (const [name, properties] of Object.entries(ADAPTER_DEFAULTS)) {
    const file = join(classes, name);
    if (!existsSync(file) && Object.keys(properties).length === 0) continue;
    const added = Object.entries(properties).map(([property, value]) => formatPropertyXml(property, value));
    const xml = readFileSync(file, "utf8").replace("</configuration>", (end) => added.join("") + end);
    // Hadoop parses these files again for each new Configuration, and most of their text is descriptions.
    writeFileSync(file, xml.replace(COMMENT_OR_DESCRIPTION_PATTERN, ""));
  }
}

function digestSource(): string {
  const hash = createHash("sha256").update(JSON.stringify(ADAPTER_DEFAULTS));
  for (const file of listSourceFiles()) hash.update(file).update(readFileSync(join(SOURCE_FOLDER, file)));
  return hash.digest("hex");
}

/** Lists the adapter's files, which unlike its folders have a dot in their names. */
function listSourceFiles(): string[] {
  const paths = readdirSync(SOURCE_FOLDER, { recursive: true, encoding: "utf8" });
  return paths.filter((path) => path.includes(".")).toSorted();
}
