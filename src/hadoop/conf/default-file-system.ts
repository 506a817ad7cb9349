// What a path without a scheme means to Hadoop's commands.

import { posix } from "node:path";
import type { HadoopProperties } from "./properties.ts";
import { DEFAULT_FS_ROOT } from "../../model/files/locations.ts";
import { currentUserName } from "../../system/user.ts";

/** A colon alone is no scheme: it is common in the names of files. */
export const hasScheme = (path: string): boolean => /^([a-z][a-z\d+.-]*:\/\/|(file|hdfs):\/)/i.test(path);

export const hadoopUser = (): string => process.env.HADOOP_USER_NAME || currentUserName();

/** Where a relative path starts. */
export const hadoopUserHomePath = (): string => `/user/${hadoopUser()}`;

/** Without one, such a path is a local one like any other. */
export const hasDefaultFileSystem = (properties: HadoopProperties): boolean =>
  !/^(|local|file:\/*|file:\/\/localhost\/*)$/i.test(properties.getString("fs.defaultFS")?.trim() ?? "");

/** An empty path is left for whoever refuses it. */
export function qualifyWithDefaultFs(path: string): string {
  return path === "" || hasScheme(path) ? path : DEFAULT_FS_ROOT + posix.resolve(hadoopUserHomePath(), path);
}
