// Where a Hadoop home keeps what Java jobs need.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { howdahError } from "../../model/errors.ts";

export const hadoopJarsFolderOf = (home: string): string => join(home, "share/hadoop/lib");

/** Bridge.java finds the home from this path. */
export const adapterJarOf = (home: string): string => join(home, "share/hadoop/howdah/howdah-adapter.jar");

/** Matches the name of Hadoop's real streaming jar, which a home keeps among Hadoop's other jars. */
export const STREAMING_JAR_NAME_PATTERN = /^hadoop-streaming(-\d.*)?(?<!-tests|-sources)\.jar$/;

export const hasJava = (home: string): boolean => existsSync(hadoopJarsFolderOf(home));

/** Returns the current Hadoop home if it is set up for Java, and otherwise null. */
export function findJavaHome(): string | null {
  const home = process.env.HADOOP_HOME;
  return home && hasJava(home) ? home : null;
}

/** Returns the release of the current home's Hadoop jars, or undefined if it has none whose name says. */
export function findInstalledRelease(): string | undefined {
  const home = findJavaHome();
  const names = home ? readdirSync(hadoopJarsFolderOf(home)) : [];
  return names
    .map((name) => /^hadoop-(?:client-api|common)-(\d.*?)(?:-tests)?\.jar$/.exec(name)?.[1])
    .find(Boolean);
}

/** `what` is the thing that needs Java, such as "The jar app.jar". */
export function requireJavaHome(what: string): string {
  const home = findJavaHome();
  if (home) return home;
  throw howdahError(
    "UNSUPPORTED",
    `${what} needs Hadoop's Java classes, and this Hadoop home has none.`,
    `Run \`howdah hadoop-home ${process.env.HADOOP_HOME ?? "DIR"} --java\` once, or give that command --hadoop-libs DIR.`,
  );
}
