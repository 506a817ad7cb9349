import { excerpt } from "../model/wording.ts";

/** Globs are Hadoop's. Whoever writes `**` expects every depth, and would silently get one. */
export function globWarnings(patterns: string[] = []): string[] {
  return patterns
    .filter((pattern) => /(^|[/=])\*\*\//.test(pattern))
    .map(
      (pattern) =>
        `In ${excerpt(pattern)}, ** matches one folder's name, as * does. Name a folder to read all of it, or list the depths, as in {,*/,*/*/}*.gz.`,
    );
}
