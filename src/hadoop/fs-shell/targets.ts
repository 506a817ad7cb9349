// Where the sources of a copy or a move go, and in which order.

import { realpathSync } from "node:fs";
import { parentOf } from "../../model/locations.ts";
import { inStages, isMarker } from "../../storage/markers.ts";
import { NOT_FOUND, PathError, type Item } from "./item.ts";

/** The same for two names of one place. */
function identityOf(item: Item): string {
  return item.isLocal && item.entry && item.entry.kind !== "other"
    ? realpathSync(item.location)
    : item.location.replace(/^s3a:/, "s3:");
}

export const isSame = (a: Item, b: Item): boolean => identityOf(a) === identityOf(b);

/** Checks the destination, and returns a function that says where each source goes. */
export async function placeIn(destination: Item, typed: string, sources: number, overwrites: boolean) {
  if (sources > 1 && !destination.isFolder)
    throw new PathError(destination, destination.entry ? "Is not a directory" : NOT_FOUND);
  if (destination.entry && !destination.isFolder && !overwrites) throw new PathError(destination, "File exists");
  const meansFolder = /(^|\/)\.{0,2}$/.test(typed);
  if (!destination.entry && (meansFolder ? !destination.isOnS3 : !(await destination.hasParent())))
    throw new PathError(typed, `${NOT_FOUND}: \`${destination.qualified}'`);
  return async (source: Item): Promise<Item> =>
    destination.isFolder || meansFolder ? (await destination.child(source.name)).unlessUnfinished() : destination;
}

export async function refuseCopyOntoItself(source: Item, target: Item): Promise<void> {
  const refuse = (problem: string) => new PathError(`${source.shown}' to \`${target.shown}`, problem);
  if (isSame(source, target)) throw refuse("are identical");
  if (
    source.isFolder &&
    `${identityOf(await target.parent())}/`.startsWith(identityOf(source).replace(/\/?$/, "/"))
  )
    throw refuse("is a subdirectory of itself");
}

/** The checksums that go along with their folder's other files. They do so only to a local folder that lacks them. */
export async function checksumsFor(destination: Item, checksums: Item[], overwrites: boolean): Promise<Item[]> {
  if (!destination.isLocal || !destination.isFolder) return [];
  const wanted = [];
  for (const item of new Map(checksums.map((each) => [each.name, each])).values())
    if (overwrites || !(await destination.child(item.name)).entry) wanted.push(item);
  return wanted;
}

export const isMarkerFile = (item: Item): boolean => item.entry?.kind === "file" && isMarker(item.location);

/** The data keeps its order, and is followed by the markers. */
export function splitMarkers(items: Item[]): { data: Item[]; markers: Item[] } {
  const markers = inStages(items.filter(isMarkerFile), ({ location }) => location).flat();
  return { data: items.filter((item) => !isMarkerFile(item)), markers };
}

/**
 * The sources that succeed or fail together. A glob such as `out/*` names a marker beside the files that it vouches
 * for, and then all of the sources form one group. Otherwise each stands alone, as in Hadoop.
 */
export function groupsOf(sources: Item[]): Item[][] {
  const marked = sources.filter(isMarkerFile).map(({ location }) => `${parentOf(location)}/`);
  const isVouchedFor = (item: Item) =>
    !isMarkerFile(item) && marked.some((folder) => item.location.startsWith(folder));
  return sources.some(isVouchedFor) ? [sources] : sources.map((source) => [source]);
}
