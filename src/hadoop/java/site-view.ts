// The site files as a JVM sees them. Hadoop ignores the path in fs.defaultFS, and reads only the first file of each
// name on its class path. So a JVM gets generated files, which make it agree with Howdah's own Hadoop commands.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { resolveDefaultFs } from "../../client/store-credentials.ts";
import { DEFAULT_FS_ROOT, pathInStore } from "../../model/files/locations.ts";
import { replaceFile } from "../../storage/local-fs/file-operations.ts";
import { formatConfigurationXml, formatPropertyXml } from "../../system/hadoop-home.ts";
import { xdgFolder } from "../../system/user.ts";
import { readConfFile } from "../conf/conf-file.ts";
import { hasDefaultFileSystem } from "../conf/default-file-system.ts";
import type { HadoopProperties } from "../conf/properties.ts";
import { findSiteFiles, readSiteProperties } from "../conf/site-files.ts";
import { mayBeSecret } from "./secret-properties.ts";

/** The folder or the bucket prefix that `hdfs:///` stands for in a JVM. DefaultRoot.java reads it. */
export const FS_ROOT_PROPERTY = "howdah.fs.root";

const CORE_SITE = "core-site.xml";

/** Returns a folder of site files for a driver's class path. They include the real ones, so no secret is copied. */
export async function writeDriverSiteFiles(): Promise<string> {
  const site = await readSiteProperties();
  const files = [...groupSiteFiles()].map(([name, paths]) => {
    const includes = paths.map((path) => `  <xi:include href="${toXmlUrl(path)}"/>\n`);
    const overrides = name === CORE_SITE ? Object.entries(overridesOf(site)) : [];
    const body = [...includes, ...overrides.map(([property, value]) => formatPropertyXml(property, value))];
    return {
      name,
      xml: `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">\n${body.join("")}</configuration>\n`,
    };
  });
  const digest = createHash("sha256").update(JSON.stringify(files)).digest("hex");
  const folder = join(xdgFolder("cache"), "java-site", digest.slice(0, 32));
  mkdirSync(folder, { recursive: true });
  for (const { name, xml } of files)
    if (!existsSync(join(folder, name))) replaceFile(join(folder, name), xml, { flush: true });
  return folder;
}

/** Writes the site files that a job ships for its tasks' class path. They have no secrets. */
export function writeTaskSiteFiles(folder: string, site: HadoopProperties): void {
  for (const [name, paths] of groupSiteFiles()) {
    const names = paths.flatMap((path) => readConfFile(path)).map((property) => property.name);
    const exported = names
      .map((property) => [property, site.getRaw(property) ?? ""] as const)
      .filter(([property, value]) => !mayBeSecret(property, value));
    const properties = { ...Object.fromEntries(exported), ...(name === CORE_SITE && overridesOf(site)) };
    writeFileSync(join(folder, name), formatConfigurationXml(properties));
  }
}

function groupSiteFiles(): Map<string, string[]> {
  const paths = findSiteFiles();
  const names = [CORE_SITE, ...paths.map((path) => basename(path))];
  return new Map(names.map((name) => [name, paths.filter((path) => basename(path) === name)]));
}

function overridesOf(site: HadoopProperties): Record<string, string> {
  const root = hasDefaultFileSystem(site) ? resolveDefaultFs(`${DEFAULT_FS_ROOT}/`, site) : "/";
  return {
    ...(pathInStore(root) !== "/" && { "fs.defaultFS": `${DEFAULT_FS_ROOT}/`, [FS_ROOT_PROPERTY]: root }),
    // Hadoop would otherwise give new files the mode 644, whatever the user's umask is.
    "fs.permissions.umask-mode":
      site.getRaw("fs.permissions.umask-mode") ?? process.umask().toString(8).padStart(3, "0"),
  };
}

const toXmlUrl = (path: string) => pathToFileURL(path).href.replaceAll("&", "%26");
