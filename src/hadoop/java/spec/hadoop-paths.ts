// Reads the paths in a Java job's properties.

import { resolveLocation } from "../../../client/locations.ts";
import { resolveDefaultFs } from "../../../client/store-credentials.ts";
import { hasErrorCode } from "../../../model/errors.ts";
import { DEFAULT_FS_ROOT, joinLocation, pathInStore, storeRootOf } from "../../../model/files/locations.ts";
import { hasDefaultFileSystem, qualifyWithDefaultFs } from "../../conf/default-file-system.ts";
import { FS_ROOT_PROPERTY } from "../site-view.ts";
import type { TranslationContext } from "../../streaming/translation-context.ts";

/** Converts the text of a Hadoop `Path` to a location. Throws for a file system that Howdah does not have. */
export function toLocation(path: string, { properties, directory }: TranslationContext): string {
  // Hadoop prints a path that has no authority with one slash after its scheme.
  const url = path.replace(/^(?!file:|hdfs:)([a-z][a-z\d+.-]*):\/(?!\/)/i, "$1:///");
  // To Hadoop, every `file:` default is the whole local file system.
  const isLocalDefault =
    !hasDefaultFileSystem(properties) || /^\s*file:/i.test(properties.getString("fs.defaultFS")!);
  const location = resolveLocation(isLocalDefault ? url : qualifyWithDefaultFs(url), directory);
  const root = properties.getString(FS_ROOT_PROPERTY);
  const hasOtherDefault = !isLocalDefault && properties.getString("fs.defaultFS") !== `${DEFAULT_FS_ROOT}/`;
  if (root === undefined || hasOtherDefault || storeRootOf(location) !== DEFAULT_FS_ROOT)
    return resolveDefaultFs(location, properties);
  return pathInStore(location) === "/" ? root : joinLocation(root, pathInStore(location).slice(1));
}

/** Leaves out a path on any other file system, because the job's own classes may know how to reach it. */
export function toKnownLocations(paths: string[], context: TranslationContext): string[] {
  return paths.flatMap((path) => {
    try {
      return [toLocation(path, context)];
    } catch (error) {
      if (hasErrorCode(error, "UNSUPPORTED", "BAD_OPTION")) return [];
      throw error;
    }
  });
}

/** Lists the inputs that FileInputFormat and MultipleInputs name. Other input formats keep theirs elsewhere. */
export function listInputPaths({ properties }: TranslationContext): string[] {
  const escapedList = properties.getString("mapreduce.input.fileinputformat.inputdir") ?? "";
  // A backslash escapes a comma or a backslash in this list.
  const plainInputs = (escapedList.match(/(?:\\.|[^\\,])+/gs) ?? []).map((path) => path.replace(/\\(.)/gs, "$1"));
  // Each item of this list is PATH;CLASS.
  const formatList = properties.getString("mapreduce.input.multipleinputs.dir.formats") ?? "";
  const multipleInputs = formatList.split(",").map((item) => item.replace(/;[^;]*$/, ""));
  return [...new Set([...plainInputs, ...multipleInputs])].filter(Boolean);
}
