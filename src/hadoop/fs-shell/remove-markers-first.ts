import { lstatSync, readdirSync, type Dirent } from "node:fs";
import { unlink } from "node:fs/promises";
import { joinLocation } from "../../model/files/locations.ts";
import { groupInWriteOrder, isMarkerPath } from "../../storage/commit/marker-order.ts";
import type { ShellPath } from "./shell-path.ts";

/**
 * Removes a file or a folder. A local folder's markers are removed first, so that an interrupted removal leaves no
 * folder that seems complete. S3 and HDFS ensure that themselves.
 */
export async function removeMarkersFirst(item: ShellPath): Promise<void> {
  const isLocalFolder = item.isLocal && lstatSync(item.location, { throwIfNoEntry: false })?.isDirectory();
  const markers = isLocalFolder ? findLocalMarkers(item.location) : [];
  const inWriteOrder = groupInWriteOrder(markers, (path) => path).flat();
  for (const marker of inWriteOrder.toReversed()) {
    // A marker that cannot be unlinked here is in a read-only folder, which the removal below makes writable or
    // reports.
    await unlink(marker).catch(() => {});
  }
  await item.store.remove(item.location);
}

/** Links are not followed, and a folder that cannot be listed is passed over. */
function findLocalMarkers(top: string): string[] {
  const markers = [];
  const folders = [top];
  for (const folder of folders) {
    for (const entry of readFolderOrEmpty(folder)) {
      const path = joinLocation(folder, entry.name);
      if (entry.isDirectory()) folders.push(path);
      else if (isMarkerPath(path)) markers.push(path);
    }
  }
  return markers;
}

function readFolderOrEmpty(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
