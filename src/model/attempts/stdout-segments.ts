// A local attempt's stdout is a series of files, so that its reader can remove each one that it has taken.

import { MiB } from "../limits.ts";

/** The size of every segment but the last. */
export const STDOUT_SEGMENT_BYTES = 8 * MiB;

export const stdoutSegmentPath = (path: string, segment: number): string =>
  segment === 0 ? path : `${path}.${segment}`;
