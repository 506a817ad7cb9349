// Hadoop homes and jars for the tests of Java jobs. test/with-java.sh fetches the libraries.

import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll } from "vitest";
import { removeTree } from "../../src/storage/local-fs/file-operations.ts";
import { hadoopHome } from "./hadoop-home.js";
import { HOWDAH } from "./sandbox.js";

const run = promisify(execFile);

/** The folder of jars that test/with-java.sh fetched under this name. */
export const libraryFolder = (name) => join(process.env.JAVA_LIBRARIES, name);

/** Compiling takes seconds, so the tests of one file share what has been built. */
const buildFolder = mkdtempSync(join(tmpdir(), "test-java-"));
const builds = new Map();
afterAll(() => removeTree(buildFolder));

function buildOnce(name, build) {
  const path = join(buildFolder, name);
  if (!builds.has(name))
    builds.set(
      name,
      build(path).then(() => path),
    );
  return builds.get(name);
}

/** Like `hadoopHome`, for a home that runs Java jobs with the jars of `library`. */
export async function javaHome(box, { library = "hadoop-3.4.2", ...settings } = {}) {
  const [node, program] = HOWDAH;
  const template = await buildOnce(`home-${library}`, (path) =>
    run(node, [program, "hadoop-home", path, "--hadoop-libs", libraryFolder(library)]),
  );
  const home = await hadoopHome(box, settings);
  await run("cp", [
    "-al",
    join(template, "share/hadoop/lib"),
    join(template, "share/hadoop/howdah"),
    join(home.dir, "share/hadoop"),
  ]);
  return home;
}

/** Like `javaHome`, with all the jars that `howdah hadoop-home --java` fetches. */
export async function fullJavaHome(box, settings) {
  const home = await javaHome(box, settings);
  cpSync(libraryFolder("hadoop-extras"), join(home.dir, "share/hadoop/lib"), { recursive: true });
  return home;
}

/**
 * Compiles the sources in the folder test/java/jobs/NAME against Hadoop and `libraries`, and returns the jar's path. The
 * folder's other files go into the jar as they are.
 */
export function jobJar(name, { libraries = [] } = {}) {
  return buildOnce(`${name}.jar`, async (jar) => {
    const sourceFolder = fileURLToPath(new URL(`../java/jobs/${name}`, import.meta.url));
    const sources = readdirSync(sourceFolder)
      .filter((file) => file.endsWith(".java"))
      .map((file) => join(sourceFolder, file));
    const classPath = ["hadoop-3.3.6", ...libraries].map((library) => join(libraryFolder(library), "*")).join(":");
    const classes = `${jar}.classes`;
    cpSync(sourceFolder, classes, { recursive: true, filter: (path) => !path.endsWith(".java") });
    await run("javac", [
      "--release",
      "8",
      "-proc:none",
      "-nowarn",
      "-classpath",
      classPath,
      "-d",
      classes,
      ...sources,
    ]);
    await run("jar", ["cf", jar, "-C", classes, "."]);
  });
}
