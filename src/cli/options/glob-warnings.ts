import { quoteExcerpt } from "../../util/text.ts";

/** A user who writes `logs/**.gz` expects files at every depth, and would silently get only the top level. */
export function findGlobWarnings(patterns: string[] = []): string[] {
  return patterns
    .filter((pattern) => /[^/={,*\\]\*\*|\*\*[^/},*]/.test(pattern))
    .map(
      (pattern) =>
        `In ${quoteExcerpt(pattern)}, ** is part of a name, and so matches as * does. For any depth, put it between slashes, as in logs/**/*.gz.`,
    );
}
