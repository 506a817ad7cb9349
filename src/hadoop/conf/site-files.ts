// The *-site.xml files of the user's Hadoop installation.

import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { HADOOP_HOME_SETTINGS_FILE } from "../../model/hadoop-home.ts";
import { HadoopProperties } from "./properties.ts";

const SITE_FILES = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];

/** Returns the site files that exist and are not empty. A later file overrides an earlier one. */
export function findSiteFiles(): string[] {
  const { HADOOP_CONF_DIR: confDir, HADOOP_HOME: home } = process.env;
  // A Hadoop home that Howdah made is read even with HADOOP_CONF_DIR, so that its default file system still applies.
  const homeConfDirs =
    home && (!confDir || existsSync(join(home, HADOOP_HOME_SETTINGS_FILE))) ? [resolve(home, "etc/hadoop")] : [];
  return [...new Set([...homeConfDirs, ...(confDir ? [resolve(confDir)] : [])])]
    .flatMap((folder) => SITE_FILES.map((name) => join(folder, name)))
    .filter((path) => existsSync(path) && statSync(path).size > 0);
}

/** The folder that HADOOP_CONF_DIR names, if it does not exist. */
export function findMissingConfDir(): string | null {
  const { HADOOP_CONF_DIR: confDir } = process.env;
  return confDir && !existsSync(confDir) ? confDir : null;
}

/** Reads the site files, and then `extraFiles`. */
export async function readSiteProperties(
  extraFiles: string[] = [],
  warn: (text: string) => void = () => {},
): Promise<HadoopProperties> {
  const properties = new HadoopProperties(warn);
  const site = findSiteFiles();
  if (findMissingConfDir()) warn(`HADOOP_CONF_DIR is ${findMissingConfDir()}, which does not exist.`);
  const finalFileByName = new Map<string, string>();
  for (const [index, path] of [...site, ...extraFiles].entries()) {
    const { readConfFile } = await import("./conf-file.ts");
    const isSite = index < site.length;
    for (const { name: writtenName, value, final } of readConfFile(path)) {
      const name = HadoopProperties.currentName(writtenName);
      const earlier = properties.getRaw(name);
      if (finalFileByName.has(name)) {
        if (!isSite && value !== earlier)
          warn(`${path} cannot change ${name}, which is final in ${finalFileByName.get(name)}.`);
        continue;
      }
      // As in Hadoop, an empty <value> does not unset an earlier value.
      if (value !== "" || earlier === undefined) properties.set(name, value, { isSite });
      if (final) finalFileByName.set(name, path);
    }
  }
  return properties;
}
