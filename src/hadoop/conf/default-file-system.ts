// What a path without a scheme means to Hadoop's commands.

import { posix } from "node:path";
import type { Properties } from "./properties.ts";
import { DEFAULT_ROOT } from "../../model/locations.ts";
import { userName } from "../../system/user.ts";

/** A colon alone is no scheme: it is common in the names of files. */
export const hasScheme = (typed: string): boolean => /^([a-z][a-z\d+.-]*:\/\/|(file|hdfs):\/)/i.test(typed);

export const hadoopUser = (): string => process.env.HADOOP_USER_NAME || userName();

/** Where a relative path starts. */
export const userFolderPath = (): string => `/user/${hadoopUser()}`;

/** Without one, such a path is a local one like any other. */
export const hasDefaultFileSystem = (properties: Properties): boolean =>
  !/^(|local|file:\/*|file:\/\/localhost\/*)$/i.test(properties.text("fs.defaultFS")?.trim() ?? "");

/** An empty path is left for whoever refuses it. */
export function onDefaultFileSystem(typed: string): string {
  return typed === "" || hasScheme(typed) ? typed : DEFAULT_ROOT + posix.resolve(userFolderPath(), typed);
}
