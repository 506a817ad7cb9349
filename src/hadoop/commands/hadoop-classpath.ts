// `hadoop classpath`, which prints what a JVM needs in order to submit jobs.

import { existsSync, readdirSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { badOptionError } from "../../model/errors.ts";
import { STREAMING_JAR } from "../../model/hadoop-home.ts";
import { buildClassPath } from "../java/class-path.ts";
import { findJavaHome } from "../java/layout.ts";
import { printLines } from "./printing.ts";

export async function hadoopClasspath(words: string[]): Promise<number> {
  const unknown = words.find((word) => word !== "--glob");
  if (unknown !== undefined)
    throw badOptionError(
      `\`classpath\` has no option ${unknown}.`,
      "Its only option is --glob, which lists each jar.",
    );
  const javaHome = findJavaHome();
  if (!javaHome) {
    const { HADOOP_HOME: home = ".", HADOOP_CONF_DIR: folder } = process.env;
    return printLines(`${folder || join(home, "etc/hadoop")}:${join(home, STREAMING_JAR)}`);
  }
  const entries = (await buildClassPath(javaHome)).split(delimiter);
  return printLines((words.includes("--glob") ? entries.flatMap(expandWildcard) : entries).join(delimiter));
}

/** As for `java`, FOLDER/* stands for the jars in that folder. */
function expandWildcard(entry: string): string[] {
  if (basename(entry) !== "*") return [entry];
  const folder = dirname(entry);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => /\.jar$/i.test(name)).map((name) => join(folder, name));
}
