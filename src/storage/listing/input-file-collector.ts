// Collects the files of one input, and decides what becomes of a file that is reached more than once.

import { HowdahError } from "../../model/errors.ts";
import { MAX_MAPS } from "../../model/limits.ts";
import { formatCount } from "../../util/text.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import type { ResolvedPath } from "./link-resolver.ts";

export interface ListedFile extends ResolvedPath {
  file: InputFile;
  /** The wildcard-free start of the pattern that reached the file. */
  base: string;
  pattern: string;
  patternIndex: number;
}

export class InputFileCollector {
  readonly #keepsDuplicates: boolean;
  readonly #listed = new Set<ListedFile>();
  readonly #byIdentity = new Map<string, ListedFile[]>();
  /** A warning about the first duplicate of each kind. */
  readonly #warnings: { link?: string; path?: string } = {};

  /** With `keepsDuplicates`, a file is read as often as it is reached, as in Hadoop. */
  constructor(keepsDuplicates: boolean) {
    this.#keepsDuplicates = keepsDuplicates;
  }

  /** The files, in the order in which they were added. */
  get listed(): ListedFile[] {
    return [...this.#listed];
  }

  get warnings(): string[] {
    return Object.values(this.#warnings);
  }

  add(next: ListedFile): void {
    const earlier = this.#byIdentity.get(next.identity)?.at(-1);
    if (!earlier) this.#keep(next);
    else if (earlier.file.path === next.file.path) this.#addSamePath(next, earlier);
    else this.#addOtherPath(next, earlier);
  }

  /** Handles a path that is reached again. Howdah's rules read it again only if the same pattern was given twice. */
  #addSamePath(next: ListedFile, earlier: ListedFile): void {
    const isRepeatedPattern = next.pattern === earlier.pattern && next.patternIndex !== earlier.patternIndex;
    if (!this.#keepsDuplicates && !isRepeatedPattern) return;
    this.#warnings.path ??= `The input names some files more than once, such as ${next.file.path}. They are read each time.`;
    this.#keep(next);
  }

  /**
   * Handles a second path to the same file. Howdah's rules keep only the path with fewer links, because its suffix and
   * its partition folders describe the file.
   */
  #addOtherPath(next: ListedFile, earlier: ListedFile): void {
    const sameFile = `${next.file.path} and ${earlier.file.path} are one file, reached through a link.`;
    if (this.#keepsDuplicates) {
      this.#warnings.link ??= `${sameFile} As in Hadoop, such a file is read once for each name.`;
      this.#keep(next);
      return;
    }
    this.#warnings.link ??= `${sameFile} Such a file is read once.`;
    if (next.linkCount >= earlier.linkCount) return;
    for (const replaced of this.#byIdentity.get(next.identity) ?? []) this.#listed.delete(replaced);
    this.#byIdentity.delete(next.identity);
    this.#keep(next);
  }

  #keep(listed: ListedFile): void {
    const sameFile = this.#byIdentity.get(listed.identity) ?? [];
    sameFile.push(listed);
    this.#byIdentity.set(listed.identity, sameFile);
    this.#listed.add(listed);
    if (this.#listed.size <= MAX_MAPS) return;
    throw new HowdahError(
      "TOO_MANY_TASKS",
      `The input has more than the limit of ${formatCount(MAX_MAPS)} files.`,
      {
        remedy: "Join the small files, or run several jobs.",
      },
    );
  }
}
