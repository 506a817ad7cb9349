// Markers are the files whose presence tells a reader that the rest of their folder is there.

import { locationBasename } from "../../model/files/locations.ts";

/** `_SUCCESS` and its like, Parquet's summaries, and Databricks' commit files. */
const MARKER_NAME = /^(_[A-Z]+(\.\w+)?|_(common_)?metadata|_committed_\w+)$/;

export const isMarkerPath = (path: string): boolean => MARKER_NAME.test(locationBasename(path));

/**
 * Groups files in the order in which they must be written. They must be removed in the reverse order. Data comes
 * first. Markers follow, those of inner folders before those of outer ones, and `_SUCCESS` last in its folder.
 */
export function groupInWriteOrder<T>(files: T[], pathOf: (file: T) => string): T[][] {
  const stages = new Map<number, T[]>();
  for (const file of files) {
    const rank = writeRankOf(pathOf(file));
    const stage = stages.get(rank) ?? [];
    stage.push(file);
    stages.set(rank, stage);
  }
  return [...stages].toSorted(([a], [b]) => a - b).map(([, stage]) => stage);
}

/** Lower ranks are written first. Each level of depth takes two ranks: the other markers, and then `_SUCCESS`. */
function writeRankOf(path: string): number {
  if (!isMarkerPath(path)) return Number.MIN_SAFE_INTEGER;
  return -2 * path.split("/").length + Number(locationBasename(path) === "_SUCCESS");
}
