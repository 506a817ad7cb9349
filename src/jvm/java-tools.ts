import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Finds a program of the JDK as Hadoop's scripts do: in JAVA_HOME if that has it, and otherwise on PATH. */
export function findJavaTool(
  name: "java" | "javac" | "jar",
  { JAVA_HOME: home, PATH: path = "/usr/bin:/bin" }: Record<string, string | undefined>,
): string | undefined {
  const folders = [...(home ? [join(home, "bin")] : []), ...path.split(delimiter).filter(Boolean)];
  return folders.map((folder) => join(folder, name)).find((file) => existsSync(file));
}
