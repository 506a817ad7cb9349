// What a path without a scheme means to Hadoop's commands.

import { posix } from "node:path";
import type { HadoopProperties } from "./properties.ts";
import { DEFAULT_FS_ROOT } from "../../model/files/locations.ts";
import { currentUserName } from "../../system/user.ts";

/** A colon alone does not make a scheme, because colons are common in the names of files. */
export const hasScheme = (path: string): boolean => /^([a-z][a-z\d+.-]*:\/\/|(file|hdfs):\/)/i.test(path);

export const hadoopUser = (): string => process.env.HADOOP_USER_NAME || currentUserName();

/** The folder in which a relative path starts. */
export const hadoopUserHomePath = (): string => `/user/${hadoopUser()}`;

/** Without a default file system, a path that has no scheme is an ordinary local path. */
export const hasDefaultFileSystem = (properties: HadoopProperties): boolean =>
  !/^(|local|file:\/*|file:\/\/localhost\/*)$/i.test(properties.getString("fs.defaultFS")?.trim() ?? "");

/**
 * Resolves a path without a scheme against the default file system. An empty path is returned as it is, so that the
 * caller can refuse it.
 */
export function qualifyWithDefaultFs(path: string): string {
  return path === "" || hasScheme(path) ? path : DEFAULT_FS_ROOT + posix.resolve(hadoopUserHomePath(), path);
}
