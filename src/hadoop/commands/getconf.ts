import { readSiteProperties } from "../conf/site-files.ts";
import { badOptionError } from "../../model/errors.ts";

/** `hdfs getconf -confKey NAME`. */
export async function getconf([option, name, ...rest]: string[]): Promise<number> {
  if (option?.toLowerCase() !== "-confkey" || name === undefined || rest.length > 0)
    throw badOptionError("`hdfs getconf` only gives a property's value.", "Write `hdfs getconf -confKey NAME`.");
  const properties = await readSiteProperties();
  properties.setDefault("fs.defaultFS", "file:///");
  const value = properties.getString(name)?.trim();
  if (value === undefined) process.stderr.write(`Configuration ${name} is missing.\n`);
  else process.stdout.write(`${value}\n`);
  return value === undefined ? 255 : 0;
}
