// Since Java 16, reflection on the JDK's private members fails unless their packages are opened. Hadoop's scripts and
// YARN open some packages by default, and libraries rely on that.

import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";

const OPENED_PACKAGES = [
  "java.io",
  "java.lang",
  "java.lang.reflect",
  "java.math",
  "java.net",
  "java.text",
  "java.util",
  "java.util.concurrent",
  "java.util.zip",
];

/** Returns the options that open those packages for the program `java`. */
export function openPackageOptions(java: string): string[] {
  const options = OPENED_PACKAGES.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);
  // Java 8 has no modules, and a wrapper script may start any release. Ignoring options would also hide a user's typing
  // mistakes, so it is done only for those.
  const hasModules = existsSync(join(realpathSync(java), "../../lib/modules"));
  return hasModules ? options : ["-XX:+IgnoreUnrecognizedVMOptions", ...options];
}
