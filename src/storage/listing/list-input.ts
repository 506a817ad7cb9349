// Turns the paths and globs of one input into the files that a job reads.

import { HowdahError } from "../../model/errors.ts";
import { MAX_GLOB_FOLDERS } from "../../model/limits.ts";
import { joinLocation, locationBasename, parentLocation } from "../../model/files/locations.ts";
import { formatCount } from "../../util/text.ts";
import type { InputFile } from "../../model/attempts/task-work.ts";
import { hasGlobstar, unescapeGlob } from "./globs.ts";
import { isHiddenName } from "../output-layout.ts";
import { InputFileCollector, type ListedFile } from "./input-file-collector.ts";
import { matchInputPattern, statUnlessBroken, type PatternMatches } from "./input-patterns.ts";
import { LinkResolver, VisitedFolders } from "./link-resolver.ts";
import type { StoreLister, ListedChild, StoreEntry, Store } from "../store.ts";
import { StoreRegistry } from "../store-registry.ts";
import { TableDetector, unsupportedTableError } from "./table-detector.ts";
import { compareByName } from "../list-recursively.ts";
import { UnfinishedOutputGuard } from "./unfinished-output-guard.ts";

export interface InputListing {
  /** The files, in input order. A file that is to be read twice is here twice. */
  files: InputFile[];
  /** For each of `files`, the wildcard-free start of the pattern that reached it: a folder, or the file itself. */
  bases: string[];
  /** What the patterns themselves matched. */
  roots: string[];
  /** The paths that were skipped for their hidden names, not counting markers and checksums. */
  hidden: { count: number; first: string[] };
}

export interface InputListingOptions {
  /** Hadoop's rules read `**` as `*`, and read a file once for each link to it. */
  rules: "howdah" | "hadoop";
  /** Without this, a folder inside an input folder is an error, unless the pattern has `**`. */
  recursive: boolean;
  /** The output of the job that reads, which does not count as another job's unfinished one. */
  output?: string;
  onWarning?: (text: string) => void;
}

const MAX_HIDDEN_EXAMPLES = 3;
const UNREACHABLE_REASON = "is a broken link, or its name is not valid UTF-8";

export async function listInput(
  patterns: string[],
  options: InputListingOptions,
  onProgress: () => void,
  stores = new StoreRegistry(),
): Promise<InputListing> {
  const lister = new InputLister(options, onProgress, stores);
  for (const [index, pattern] of patterns.entries()) await lister.addPattern(pattern, index);
  for (const warning of lister.warnings) options.onWarning?.(warning);
  return lister.listing;
}

/** The state of reading what one pattern matched. */
interface PatternWalk extends Pick<ListedFile, "base" | "pattern" | "patternIndex"> {
  store: Store;
  recursive: boolean;
  visited: VisitedFolders;
}

class InputLister {
  readonly #options: InputListingOptions;
  readonly #onProgress: () => void;
  readonly #stores: StoreRegistry;
  readonly #links = new LinkResolver();
  readonly #tableDetector: TableDetector;
  readonly #unfinishedGuard: UnfinishedOutputGuard;
  readonly #files: InputFileCollector;
  readonly #roots: string[] = [];
  readonly #hidden = new Set<string>();
  /** For each table's folder, the data file that the input names in it. */
  readonly #namedFileByTable = new Map<string, string>();
  /** A warning about the first case of each kind. */
  readonly #warnings: { loop?: string; table?: string } = {};

  constructor(options: InputListingOptions, onProgress: () => void, stores: StoreRegistry) {
    this.#options = options;
    this.#onProgress = onProgress;
    this.#stores = stores;
    this.#tableDetector = new TableDetector(stores);
    this.#unfinishedGuard = new UnfinishedOutputGuard(options.output);
    this.#files = new InputFileCollector(options.rules === "hadoop");
  }

  get listing(): InputListing {
    const { listed } = this.#files;
    return {
      files: listed.map(({ file }) => file),
      bases: listed.map(({ base }) => base),
      roots: this.#roots,
      hidden: { count: this.#hidden.size, first: [...this.#hidden].slice(0, MAX_HIDDEN_EXAMPLES) },
    };
  }

  get warnings(): string[] {
    return [...Object.values(this.#warnings), ...this.#files.warnings];
  }

  async addPattern(pattern: string, patternIndex: number): Promise<void> {
    const store = this.#stores.at(pattern);
    const isAnyDepth = this.#options.rules === "howdah" && hasGlobstar(pattern);
    const { entries, base } = await this.#match(store, pattern, isAnyDepth);
    const recursive = this.#options.recursive || isAnyDepth;
    const walk = { store, base, pattern, patternIndex, recursive, visited: new VisitedFolders(this.#links) };
    for (const entry of entries) {
      this.#roots.push(entry.path);
      await this.#checkNotInTable(entry, base);
      await this.#unfinishedGuard.checkAncestors(store, entry.path);
      // A wildcard may match a link to a folder above it, which the user did not name.
      if (entry.kind === "folder" && entry.path !== base && this.#skipIfLoop(entry.path)) continue;
      await this.#addEntry(entry, walk);
    }
  }

  async #match(store: Store, pattern: string, isAnyDepth: boolean): Promise<Omit<PatternMatches, "unreachable">> {
    const { entries, base, unreachable } = await this.#unfinishedGuard.searchAndCheck(store, (recordingStore) =>
      matchInputPattern(
        recordingStore,
        pattern,
        isAnyDepth ? (folders) => this.#walkFolders(recordingStore, folders) : undefined,
      ),
    );
    const unreachablePath = unreachable.find((path) => !isHiddenName(locationBasename(path)));
    if (unreachablePath) throw unreadableInputError(unreachablePath, UNREACHABLE_REASON);
    if (entries.length === 0) throw noMatchError(pattern, this.#options);
    const visible = entries.filter((entry) => !this.#skipIfHidden(entry.path));
    if (visible.length > 0) return { entries: visible, base };
    const message = `The input ${unescapeGlob(pattern)} is hidden: names that start with _ or . are skipped.`;
    throw new HowdahError("INPUT_MISSING", message, { remedy: "Rename it, or name a link to it." });
  }

  /** Yields what `**` matches, which is these folders and every visible folder below them, each with its children. */
  async *#walkFolders(store: StoreLister, folders: string[]): AsyncGenerator<[string, ListedChild[]]> {
    const visited = new VisitedFolders(this.#links);
    const pending = folders.toReversed();
    while (pending.length > 0) {
      const folder = pending.pop()!;
      if (!visited.visit(folder)) continue;
      if (visited.size > MAX_GLOB_FOLDERS) throw tooManyFoldersError(folders[0]!);
      this.#onProgress();
      const children: ListedChild[] = [];
      for (const { name, entry: listed } of (await store.list(folder)).toSorted(compareByName).toReversed()) {
        const entry = listed ?? (await statUnlessBroken(store, joinLocation(folder, name)));
        // A name that is not UTF-8 cannot be opened. It may be a folder, whose files would be missed silently.
        if (!entry && name.includes("\ufffd") && !isHiddenName(name))
          throw unreadableInputError(joinLocation(folder, name), UNREACHABLE_REASON);
        if (entry?.kind === "folder" && this.#skipIfLoop(entry.path)) continue;
        children.push({ name, entry: entry ?? undefined });
        if (entry?.kind === "folder" && !this.#skipIfHidden(entry.path)) pending.push(entry.path);
      }
      yield [folder, children];
    }
  }

  async #addEntry(entry: StoreEntry, walk: PatternWalk): Promise<void> {
    this.#onProgress();
    if (entry.kind === "file") {
      const { path, size, version } = entry;
      const { base, pattern, patternIndex } = walk;
      this.#files.add({ file: { path, size, version }, base, pattern, patternIndex, ...this.#links.resolve(path) });
    } else if (entry.kind === "other") {
      throw unreadableInputError(entry.path, "is a pipe or a device, not a file");
    } else if (this.#options.rules === "hadoop" || walk.visited.visit(entry.path)) {
      await this.#addChildren(entry.path, walk);
    }
  }

  async #addChildren(folder: string, walk: PatternWalk): Promise<void> {
    const children = (await walk.store.list(folder)).toSorted(compareByName);
    const names = children.map(({ name }) => name);
    const table = await this.#tableDetector.findTableAt(folder, names);
    if (table) throw unsupportedTableError(table);
    await this.#unfinishedGuard.checkFolder(walk.store, folder, names);
    for (const { name, entry } of children) {
      const path = joinLocation(folder, name);
      if (this.#skipIfHidden(path)) continue;
      const child = entry ?? (await statUnlessBroken(walk.store, path));
      if (!child) throw unreadableInputError(path, UNREACHABLE_REASON);
      if (child.kind === "folder") {
        if (!walk.recursive) throw nestedFolderError(path);
        if (this.#skipIfLoop(path)) continue;
        const isLink = this.#links.resolveFolder(path).linkCount > this.#links.resolveFolder(folder).linkCount;
        if (isLink) await this.#checkNotInTable(child, walk.base);
      }
      await this.#addEntry(child, walk);
    }
  }

  /**
   * Throws if a path is part of a Delta Lake, Iceberg or Hudi table. A link to a data file is allowed, and a single
   * named file gets a warning. Several named files are refused, because they may come from a shell's glob.
   */
  async #checkNotInTable({ kind, path }: StoreEntry, base: string): Promise<void> {
    if (kind === "other") return;
    const realPath =
      kind === "folder"
        ? this.#links.resolveFolder(path).realPath
        : joinLocation(this.#links.resolveFolder(parentLocation(path)).realPath, locationBasename(path));
    for (const candidatePath of new Set([path, realPath])) {
      const table = await this.#tableDetector.findEnclosingTable(candidatePath, kind);
      if (!table) continue;
      const isOnlyName = (this.#namedFileByTable.get(table.folder) ?? path) === path;
      if (kind === "folder" || path !== base || !isOnlyName) throw unsupportedTableError(table);
      this.#namedFileByTable.set(table.folder, path);
      this.#warnings.table ??= `${table.folder} is ${table.description}. The file that the input names in it is read as it is, with any rows that the table has since updated or deleted.`;
    }
  }

  /** Hadoop would follow a loop for as long as the system lets it, so by its rules a loop is an error. */
  #skipIfLoop(folder: string): boolean {
    if (!this.#links.isLoop(folder)) return false;
    const problem = "is a link to a folder that holds it";
    if (this.#options.rules === "hadoop") throw unreadableInputError(folder, problem);
    this.#warnings.loop ??= `${folder} ${problem}. Such a link is not followed.`;
    return true;
  }

  #skipIfHidden(path: string): boolean {
    const name = locationBasename(path);
    if (!isHiddenName(name)) return false;
    if (!/^(_SUCCESS|\..*\.crc)$/.test(name)) this.#hidden.add(path);
    return true;
  }
}

function noMatchError(pattern: string, { rules }: InputListingOptions): HowdahError {
  const problem = /[*?[{]/.test(pattern.replace(/\\./gs, "")) ? "matches no file" : "does not exist";
  return new HowdahError("INPUT_MISSING", `The input ${unescapeGlob(pattern)} ${problem}.`, {
    remedy:
      rules === "hadoop" && hasGlobstar(pattern)
        ? "As in Hadoop, ** matches one folder's name, as * does. Name the folder itself, or give a pattern for each depth."
        : "Check its spelling. A relative path starts from the folder in which the job was submitted.",
  });
}

function nestedFolderError(path: string): HowdahError {
  return new HowdahError("INPUT_NESTED", `The input holds a folder, ${path}.`, {
    remedy: "Name the files with a glob, or have folders read recursively.",
  });
}

function unreadableInputError(path: string, problem: string): HowdahError {
  return new HowdahError("INPUT_MISSING", `The input ${path} ${problem}.`, {
    remedy: "Put a regular file in its place, or leave it out of the input.",
  });
}

function tooManyFoldersError(start: string): HowdahError {
  const message = `Below ${start}, ** matches more than the limit of ${formatCount(MAX_GLOB_FOLDERS)} folders.`;
  return new HowdahError("TOO_MANY_TASKS", message, { remedy: "Start the pattern in a folder further down." });
}
