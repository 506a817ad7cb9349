import { delimiter, join, resolve } from "node:path";
import { updateAdapter } from "./install/adapter.ts";
import { adapterJarOf, hadoopJarsFolderOf } from "./layout.ts";
import { writeDriverSiteFiles } from "./site-view.ts";

/** Returns the class path of a driver. The adapter comes before Hadoop, so that its defaults and its client are found first. */
export async function buildClassPath(home: string): Promise<string> {
  updateAdapter(home);
  const { HADOOP_CONF_DIR: confFolder, HADOOP_CLASSPATH: userPath = "", HADOOP_USER_CLASSPATH_FIRST } = process.env;
  const userEntries = userPath.split(delimiter).filter(Boolean);
  const hadoopJars = join(hadoopJarsFolderOf(home), "*");
  const entries = [
    await writeDriverSiteFiles(),
    ...(confFolder ? [resolve(confFolder)] : []),
    join(home, "etc/hadoop"),
    adapterJarOf(home),
    ...(HADOOP_USER_CLASSPATH_FIRST ? [...userEntries, hadoopJars] : [hadoopJars, ...userEntries]),
  ];
  return [...new Set(entries)].join(delimiter);
}
