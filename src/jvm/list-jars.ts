import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

/** Returns the paths of the jars in a folder, in order of name. A missing folder has none. */
export function listJars(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names
    .filter((name) => /\.jar$/i.test(name))
    .toSorted()
    .map((name) => join(folder, name));
}
