// The files that a Java job ships: Hadoop itself, what Hadoop's client staged, and the job's distributed cache.

import { mkdirSync, linkSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { percentDecode } from "../../../client/percent-decode.ts";
import { archiveKindOf } from "../../../client/shipped-files.ts";
import { isRemoteLocation } from "../../../model/files/locations.ts";
import {
  ADAPTER_JAR_NAME,
  HADOOP_JARS_NAME,
  JOB_FILES_NAME,
  JOB_JAR_NAME,
  UNPACKED_JOB_JAR_NAME,
} from "../../../model/java-job.ts";
import type { JavaSpec, ShippedFile } from "../../../model/spec.ts";
import { formatConfigurationXml } from "../../../system/hadoop-home.ts";
import type { HadoopProperties } from "../../conf/properties.ts";
import type { TranslationContext } from "../../streaming/translation-context.ts";
import { adapterJarOf, hadoopJarsFolderOf } from "../layout.ts";
import { writeTaskSiteFiles } from "../site-view.ts";
import { toLocation } from "./hadoop-paths.ts";

const STAGED_JOB_FILES = ["job.split", "job.splitmetainfo"];

export interface StagedJob {
  /** The local folder to which Hadoop's client wrote the job's files. */
  folder: string;
  /** Whether the job's jar has the folders `lib` or `classes`. */
  hasNestedClassPath: boolean;
}

interface ShippedSettings {
  /** The content of job.xml, which has no secrets. */
  jobProperties: Record<string, string>;
  site: HadoopProperties;
}

export function collectJobFiles(
  home: string,
  staged: StagedJob,
  context: TranslationContext,
  settings: ShippedSettings,
): Pick<JavaSpec, "files" | "classPath" | "distributedCache"> {
  const cacheFiles = listCacheEntries("files", staged, context);
  const cacheArchives = listCacheEntries("archives", staged, context);
  const files = [
    { source: hadoopJarsFolderOf(home), name: HADOOP_JARS_NAME, archive: null },
    { source: adapterJarOf(home), name: ADAPTER_JAR_NAME, archive: null },
    gatherStagedFiles(staged.folder, settings),
    ...listJobJar(staged, context),
    ...cacheFiles,
    ...cacheArchives,
  ];
  return {
    files: dropNameConflicts(files, context.warn),
    classPath: [
      ...findOnClassPath("files", cacheFiles, context),
      ...findOnClassPath("archives", cacheArchives, context),
    ],
    distributedCache: {
      files: cacheFiles.map(({ name }) => name),
      archives: cacheArchives.map(({ name }) => name),
    },
  };
}

/** Puts job.xml, the splits and the site files in one folder, which no worker keeps, since it is new for every job. */
function gatherStagedFiles(stagingFolder: string, { jobProperties, site }: ShippedSettings): ShippedFile {
  const source = join(stagingFolder, "job-files");
  mkdirSync(source);
  for (const name of STAGED_JOB_FILES) linkSync(join(stagingFolder, name), join(source, name));
  // Hadoop's own copy has the job's secrets, and would stay on the disk until the driver exits.
  for (const folder of [source, stagingFolder])
    writeFileSync(join(folder, "job.xml"), formatConfigurationXml(jobProperties));
  writeTaskSiteFiles(source, site);
  return { source, name: JOB_FILES_NAME, archive: null, visibility: "job" };
}

function listJobJar({ hasNestedClassPath }: StagedJob, context: TranslationContext): ShippedFile[] {
  const path = context.properties.getString("mapreduce.job.jar");
  if (path === undefined) return [];
  // Hadoop names the staged jar without a scheme.
  const source = path.startsWith("/") ? path : toLocation(path, context);
  const jar = { source, name: JOB_JAR_NAME, archive: null };
  return hasNestedClassPath ? [jar, { source, name: UNPACKED_JOB_JAR_NAME, archive: "zip" }] : [jar];
}

/** An entry is a URI, whose fragment is the file's name in the task's folder. `FOLDER/*` stands for the folder's files. */
function listCacheEntries(
  kind: "files" | "archives",
  staged: StagedJob,
  context: TranslationContext,
): ShippedFile[] {
  return splitList(context.properties.getString(`mapreduce.job.cache.${kind}`)).flatMap((uri) => {
    const [path = "", fragment] = uri.split("#").map(percentDecode);
    // Hadoop has copied a file from another file system to the staging folder, and names the copy without a scheme.
    const location = path.startsWith(`${staged.folder}/`) ? path : toLocation(path, context);
    const isLocalWildcard = location.endsWith("/*") && !isRemoteLocation(location);
    const folder = location.slice(0, -2);
    const sources = isLocalWildcard ? readdirSync(folder).map((name) => join(folder, name)) : [location];
    return sources.map((source) => ({
      source,
      name: fragment || basename(source),
      archive: kind === "archives" ? archiveKindOf(source) : null,
    }));
  });
}

/** Hadoop lists these entries by their paths alone, with no scheme and no host. */
function findOnClassPath(
  kind: "files" | "archives",
  entries: ShippedFile[],
  { properties }: TranslationContext,
): string[] {
  const paths = splitList(properties.getString(`mapreduce.job.classpath.${kind}`));
  return paths.flatMap((path) => {
    const plainPath = path.replace(/^[a-z][a-z\d+.-]*:(\/\/[^/]*)?/i, "");
    return entries.find(({ source }) => source.endsWith(plainPath))?.name ?? [];
  });
}

/** As under YARN, the first file of each name is used. */
function dropNameConflicts(files: ShippedFile[], warn: (text: string) => void): ShippedFile[] {
  const byName = new Map<string, ShippedFile>();
  for (const file of files) {
    const first = byName.get(file.name);
    if (!first) byName.set(file.name, file);
    else if (first.source !== file.source)
      warn(`${file.source} is not shipped, because ${first.source} has the same name, ${file.name}.`);
  }
  return [...byName.values()];
}

const splitList = (list = "") =>
  list
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
