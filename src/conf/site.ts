// The *-site.xml files of the user's Hadoop installation.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { Properties } from "./properties.ts";

const SITE_FILES = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];

/** Those that exist. Each wins over those before it. */
export function siteFiles(): string[] {
  const { HADOOP_CONF_DIR: chosen, HADOOP_HOME: home } = process.env;
  const folder = chosen || (home && join(home, "etc/hadoop"));
  return folder ? SITE_FILES.map((name) => join(folder, name)).filter((path) => existsSync(path)) : [];
}

/** The site's files, and then `others`. */
export async function readProperties(
  others: string[] = [],
  warn: (text: string) => void = () => {},
): Promise<Properties> {
  const [properties, finalNames] = [new Properties(warn), new Set<string>()];
  for (const path of [...siteFiles(), ...others]) {
    const { readConfFile } = await import("./conf-file.ts");
    for (const { name, value, final } of readConfFile(path)) {
      if (!finalNames.has(name)) properties.set(name, value);
      if (final) finalNames.add(name);
    }
  }
  return properties;
}
