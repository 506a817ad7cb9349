// Where the sources of a copy or a move go, and in which order.

import { realpathSync } from "node:fs";
import { parentLocation } from "../../model/files/locations.ts";
import { groupInWriteOrder, isMarkerPath } from "../../storage/commit/marker-order.ts";
import type { ShellPath } from "./shell-path.ts";
import { NO_SUCH_FILE, PathError } from "./path-error.ts";
import { isWithin } from "../../util/paths.ts";

/** Returns the same location for any two names of one file. */
function canonicalLocationOf(item: ShellPath): string {
  return item.isLocal && item.entry && item.entry.kind !== "other"
    ? realpathSync(item.location)
    : item.location.replace(/^s3a:/, "s3:");
}

export const isSamePath = (a: ShellPath, b: ShellPath): boolean =>
  canonicalLocationOf(a) === canonicalLocationOf(b);

/** Checks the destination, and returns a function that says where each source goes. */
export async function createTargetResolver(
  destination: ShellPath,
  operand: string,
  sourceCount: number,
  overwrites: boolean,
) {
  if (sourceCount > 1 && !destination.isFolder)
    throw new PathError(destination, destination.entry ? "Is not a directory" : NO_SUCH_FILE);
  if (destination.entry && !destination.isFolder && !overwrites) throw new PathError(destination, "File exists");
  // The operand ends in a slash, `.` or `..`.
  const meansFolder = /(^|\/)\.{0,2}$/.test(operand);
  if (!destination.entry && (meansFolder ? !destination.isOnS3 : !(await destination.hasParent())))
    throw new PathError(operand, `${NO_SUCH_FILE}: \`${destination.qualifiedPath}'`);
  return async (source: ShellPath): Promise<ShellPath> =>
    destination.isFolder || meansFolder
      ? (await destination.child(source.name)).hideIfCopyUnfinished()
      : destination;
}

export async function checkNotCopyOntoItself(source: ShellPath, target: ShellPath): Promise<void> {
  const makeError = (problem: string) =>
    new PathError(`${source.displayPath}' to \`${target.displayPath}`, problem);
  if (isSamePath(source, target)) throw makeError("are identical");
  if (!source.isFolder) return;
  const targetFolder = canonicalLocationOf(await target.parent());
  if (isWithin(targetFolder, canonicalLocationOf(source))) throw makeError("is a subdirectory of itself");
}

/** Selects the checksum files that accompany a glob's other matches. They go only to a local folder that lacks them. */
export async function selectChecksumFiles(
  destination: ShellPath,
  checksums: ShellPath[],
  overwrites: boolean,
): Promise<ShellPath[]> {
  if (!destination.isLocal || !destination.isFolder) return [];
  const wanted = [];
  for (const item of new Map(checksums.map((each) => [each.name, each])).values())
    if (overwrites || !(await destination.child(item.name)).entry) wanted.push(item);
  return wanted;
}

export const isMarkerFile = (item: ShellPath): boolean =>
  item.entry?.kind === "file" && isMarkerPath(item.location);

/** Separates markers such as `_SUCCESS`, in the order in which to write them, from the data, which keeps its order. */
export function splitMarkers(items: ShellPath[]): { data: ShellPath[]; markers: ShellPath[] } {
  const markers = groupInWriteOrder(items.filter(isMarkerFile), ({ location }) => location).flat();
  return { data: items.filter((item) => !isMarkerFile(item)), markers };
}

/**
 * Groups sources that must succeed or fail together. A glob such as `out/*` names a marker beside the files that it
 * vouches for, and then all of the sources form one group. Otherwise each stands alone, as in Hadoop.
 */
export function groupAtomicSources(sources: ShellPath[]): ShellPath[][] {
  const markedFolders = sources.filter(isMarkerFile).map(({ location }) => `${parentLocation(location)}/`);
  const isCoveredByMarker = (item: ShellPath) =>
    !isMarkerFile(item) && markedFolders.some((folder) => item.location.startsWith(folder));
  return sources.some(isCoveredByMarker) ? [sources] : sources.map((source) => [source]);
}
