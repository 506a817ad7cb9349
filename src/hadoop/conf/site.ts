// The *-site.xml files of the user's Hadoop installation.

import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { HOME_MARKER } from "../../model/hadoop-home.ts";
import { Properties } from "./properties.ts";

const SITE_FILES = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];

/** Those that exist and are not empty. Each wins over those before it. */
export function siteFiles(): string[] {
  const { HADOOP_CONF_DIR: chosen, HADOOP_HOME: home } = process.env;
  // A home of Howdah's keeps its default file system unless the chosen folder names another.
  const ofHome = home && (!chosen || existsSync(join(home, HOME_MARKER))) ? [resolve(home, "etc/hadoop")] : [];
  return [...new Set([...ofHome, ...(chosen ? [resolve(chosen)] : [])])]
    .flatMap((folder) => SITE_FILES.map((name) => join(folder, name)))
    .filter((path) => existsSync(path) && statSync(path).size > 0);
}

/** The folder that HADOOP_CONF_DIR names, if it does not exist. */
export function missingSiteFolder(): string | null {
  const { HADOOP_CONF_DIR: chosen } = process.env;
  return chosen && !existsSync(chosen) ? chosen : null;
}

/** The site's files, and then `others`. */
export async function readProperties(
  others: string[] = [],
  warn: (text: string) => void = () => {},
): Promise<Properties> {
  const [properties, site] = [new Properties(warn), siteFiles()];
  if (missingSiteFolder()) warn(`HADOOP_CONF_DIR is ${missingSiteFolder()}, which does not exist.`);
  const finalIn = new Map<string, string>();
  for (const [index, path] of [...site, ...others].entries()) {
    const { readConfFile } = await import("./conf-file.ts");
    const isSite = index < site.length;
    for (const { name: spelling, value, final } of readConfFile(path)) {
      const name = Properties.currentName(spelling);
      const earlier = properties.written(name);
      if (finalIn.has(name)) {
        if (!isSite && value !== earlier)
          warn(`${path} cannot change ${name}, which is final in ${finalIn.get(name)}.`);
        continue;
      }
      // As in Hadoop, an empty <value> takes nothing back.
      if (value !== "" || earlier === undefined) properties.set(name, value, { isSite });
      if (final) finalIn.set(name, path);
    }
  }
  return properties;
}
