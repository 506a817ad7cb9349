import { readProperties } from "../conf/site.ts";
import { badOption } from "../../model/errors.ts";

/** `hdfs getconf -confKey NAME`. */
export async function getconf([option, name, ...rest]: string[]): Promise<number> {
  if (option?.toLowerCase() !== "-confkey" || name === undefined || rest.length > 0)
    throw badOption("`hdfs getconf` only gives a property's value.", "Write `hdfs getconf -confKey NAME`.");
  const properties = await readProperties();
  properties.setDefault("fs.defaultFS", "file:///");
  const value = properties.text(name)?.trim();
  if (value === undefined) process.stderr.write(`Configuration ${name} is missing.\n`);
  else process.stdout.write(`${value}\n`);
  return value === undefined ? 255 : 0;
}
