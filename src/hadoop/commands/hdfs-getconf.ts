// `hdfs getconf -confKey NAME`.

import { badOptionError } from "../../model/errors.ts";
import { readSiteProperties } from "../conf/site-files.ts";
import { ERROR_EXIT_CODE, printLines } from "./printing.ts";

export async function hdfsGetconf([option, name, ...rest]: string[]): Promise<number> {
  // Unlike Hadoop's other commands, this one ignores the case of its option.
  if (option?.toLowerCase() !== "-confkey" || name === undefined || rest.length > 0)
    throw badOptionError("`hdfs getconf` only gives a property's value.", "Write `hdfs getconf -confKey NAME`.");
  const properties = await readSiteProperties();
  properties.setDefault("fs.defaultFS", "file:///");
  const value = properties.getString(name)?.trim();
  if (value !== undefined) return printLines(value);
  process.stderr.write(`Configuration ${name} is missing.\n`);
  return ERROR_EXIT_CODE;
}
