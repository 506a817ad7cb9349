import { existsSync, lstatSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { createInterface, type Interface } from "node:readline";
import { absolutePath, absolutePattern } from "../../client/locations.ts";
import { openStores, resolveDefault } from "../../client/stores.ts";
import type { Properties } from "../conf/properties.ts";
import { mapAtOnce } from "../../util/deferred.ts";
import { HowdahError, systemCode } from "../../model/errors.ts";
import { DEFAULT_ROOT, isRemote, pathIn, rootOf } from "../../model/locations.ts";
import { redactText } from "../../model/secrets/recognition.ts";
import { expandBraces, expandGlob, unescapeGlob } from "../../storage/globs.ts";
import { REQUESTS_AT_ONCE } from "../../storage/remote/pending-files.ts";
import type { Store } from "../../storage/store.ts";
import type { Stores } from "../../storage/stores.ts";
import {
  hasDefaultFileSystem,
  hasScheme,
  onDefaultFileSystem,
  userFolderPath,
} from "../conf/default-file-system.ts";
import { Item, NOT_FOUND, PathError, type Spelling } from "./item.ts";
import { UsageError } from "./usage.ts";

const SYSTEM_WORDS: Record<string, string> = {
  EACCES: "Permission denied",
  EPERM: "Operation not permitted",
  EROFS: "Read-only file system",
  ENOSPC: "No space left on device",
  EDQUOT: "Disk quota exceeded",
  ENOENT: NOT_FOUND,
  ENOTDIR: "Is not a directory",
  EISDIR: "Is a directory",
  EEXIST: "File exists",
  ELOOP: "Too many levels of symbolic links",
  ENAMETOOLONG: "File name too long",
};

/** Null for an error that is no fault of a path's. */
export function asPathError(shown: string, error: unknown): PathError | null {
  if (error instanceof PathError) return error;
  if (error instanceof HowdahError) return new PathError(shown, `${error.message} ${error.remedy}`);
  const code = systemCode(error);
  return code && "syscall" in (error as Error)
    ? new PathError(shown, SYSTEM_WORDS[code] ?? (error as Error).message)
    : null;
}

const hasWildcard = (typed: string) => /[*?[{]/.test(typed.replace(/\\./gs, ""));

interface MatchOptions {
  isLocal?: boolean;
  mayMatchNothing?: boolean;
  /** Hears of each checksum that a glob matches, which is not among the results. */
  onChecksum?: (item: Item) => void;
}

/** One run of the file shell: its paths, its stores, its output and its exit code. */
export class Session {
  readonly properties: Properties;
  exitCode = 0;
  complaints = 0;
  readonly #command: string;
  readonly #warnings = new Set<string>();
  readonly #stores = new Map<string, Stores>();
  #stdin: Interface | undefined;
  #lines: AsyncIterator<string> | undefined;

  constructor(command: string, properties: Properties) {
    this.#command = command;
    this.properties = properties;
  }

  /** What a path or a glob names. A path where nothing is gives one item, and such a glob gives none. */
  async match(typed: string, { isLocal = false, onChecksum }: MatchOptions = {}): Promise<Item[]> {
    if (typed === "") throw new UsageError("Can not create a Path from an empty string");
    const isOnDefault = !isLocal && hasDefaultFileSystem(this.properties);
    const placed = isOnDefault ? onDefaultFileSystem(typed) : typed;
    const given = absolutePattern(placed, process.cwd());
    if (isLocal && isRemote(given)) throw new PathError(typed, "Is not a local path");
    const isMapped = rootOf(given) === DEFAULT_ROOT;
    const spelling: Spelling = {
      root: isMapped ? resolveDefault(`${DEFAULT_ROOT}/`, this.properties).replace(/\/$/, "") : rootOf(given),
      prefix: hasScheme(typed) ? rootOf(given) || "file://" : "",
      start: hasScheme(typed) || typed.startsWith("/") ? null : isOnDefault ? userFolderPath() : process.cwd(),
    };
    const pattern = resolveDefault(given, this.properties, true);
    const store = await this.#storeOf(pattern);
    // The shell has expanded a local name already, so what is left in it may be meant as it is.
    const literal = isLocal ? absolutePath(typed, process.cwd()) : null;
    if (literal && (!hasWildcard(typed) || (await store.stat(literal))))
      return [new Item(store, literal, await store.stat(literal), spelling)];
    if (isMapped && !isRemote(pattern) && !existsSync(spelling.root))
      throw new PathError(typed, `The folder of fs.defaultFS, ${spelling.root}, is missing. Is its disk mounted?`);
    // Braces and backslashes can hide a .. until now.
    if (isMapped && expandBraces(pathIn(given)).some((each) => unescapeGlob(each).split("/").includes("..")))
      throw new PathError(typed, "Has a .. in braces or escaped, which could lead out of the file system");
    if (hasWildcard(typed)) {
      const items = (await expandGlob(store, pattern)).map((entry) => new Item(store, entry.path, entry, spelling));
      for (const item of items) if (item.isChecksum) onChecksum?.(item);
      const shown = items.filter(({ isDraft, isChecksum }) => !isChecksum && (!isDraft || this.#isRemoving));
      if (this.#isRemoving) return shown;
      const settled = await mapAtOnce(shown, REQUESTS_AT_ONCE, (item) => item.unlessUnfinished());
      return settled.filter(({ entry }) => entry);
    }

    const location = unescapeGlob(pattern);
    // On a real HDFS, its administrator makes users' folders.
    const isUsers = isMapped && `${location}/`.startsWith(`${spelling.root}${userFolderPath()}/`);
    if (isUsers && !isRemote(location)) this.#makeUsersFolder(spelling.root);
    const isImplied =
      isMapped && location.startsWith("s3") && [spelling.root, spelling.root + userFolderPath()].includes(location);
    const implied = isImplied ? ({ kind: "folder", path: location, modifiedMs: Date.now() } as const) : null;
    const item = new Item(store, location, (await store.stat(location)) ?? implied, spelling);
    return [this.#isRemoving || isImplied ? item : await item.unlessUnfinished()];
  }

  /** For a destination. */
  async matchOne(typed: string, options?: { isLocal: boolean }): Promise<Item> {
    const [item, other] = await this.match(typed, options);
    if (!item || other) throw new PathError(typed, item ? "Too many matches" : NOT_FOUND);
    return item;
  }

  /** As in Hadoop, every glob is expanded, and those that match nothing are reported, before any work is done. */
  async matchAll(operands: string[], { mayMatchNothing = false, ...options }: MatchOptions = {}): Promise<Item[]> {
    const lists: Item[][] = [];
    for (const typed of operands) {
      await this.attempt(typed, async () => {
        lists.push(await this.match(typed, options));
        if (lists.at(-1)!.length === 0 && !mayMatchNothing) throw new PathError(typed, NOT_FOUND);
      });
    }
    return lists.flat();
  }

  /** Does the work on each item. One where nothing is, is an error. */
  async each(items: Item[], work: (item: Item) => Promise<void> | void): Promise<void> {
    for (const item of items) {
      await this.attempt(item.shown, async () => {
        if (!item.entry) throw new PathError(item, NOT_FOUND);
        await work(item);
      });
    }
  }

  /** The same, and for all that is in them. A link to a folder is not followed from inside one. */
  async eachBelow(items: Item[], work: (item: Item) => Promise<void> | void): Promise<void> {
    await this.each(items, async (item) => {
      await work(item);
      if (item.isFolder)
        await this.eachBelow(
          (await item.children()).filter((child) => !(child.isFolder && isLink(child))),
          work,
        );
    });
  }

  /** Stops at the first item that fails, and resolves to whether none did. */
  async untilFailure(
    items: Item[],
    work: (item: Item) => Promise<void>,
    { mayBeMissing = false } = {},
  ): Promise<boolean> {
    const attempt = (item: Item) =>
      this.attempt(item.shown, async () => {
        if (!item.entry && !mayBeMissing) throw new PathError(item, NOT_FOUND);
        await work(item);
      });
    for (const item of items) if (!(await attempt(item))) return false;
    return true;
  }

  /** Reports what `work` throws about the path `shown`, so that the command can go on. Resolves to whether it succeeded. */
  async attempt(shown: string, work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      const known = asPathError(shown, error);
      if (!known) throw error;
      this.complain(known.message);
      return false;
    }
  }

  /** For what a store cannot do and Hadoop passes over. The exit code stays as it is. */
  warnOnce(message: string): void {
    if (!this.#warnings.has(message)) process.stderr.write(`${this.#command}: Warning: ${message}\n`);
    this.#warnings.add(message);
  }

  complain(message: string): void {
    process.stderr.write(`${this.#command}: ${printable(redactText(message))}\n`);
    this.exitCode = 1;
    this.complaints++;
  }

  async print(line: string): Promise<void> {
    // A name must not be able to drive a terminal. A program gets it as it is.
    await this.write(Buffer.from(`${process.stdout.isTTY ? printable(line) : line}\n`));
  }

  /** Borrows the bytes until it resolves. */
  write = (bytes: Uint8Array): Promise<void> =>
    new Promise((done) => void process.stdout.write(bytes, () => done()));

  /** The next line of stdin, which is empty at its end. */
  async readLine(): Promise<string> {
    this.#stdin ??= createInterface({ input: process.stdin });
    this.#lines ??= this.#stdin[Symbol.asyncIterator]();
    return ((await this.#lines.next()).value as string | undefined) ?? "";
  }

  /** Of the user, on the file system of `item`. */
  homeOn(item: Item): string {
    const { root } = item.spelling;
    return root === "" ? homedir() : root + userFolderPath();
  }

  /** For a command that prints as it changes things, and must not be left half done by a reader such as `head`. */
  outliveReader(): void {
    process.stdout.removeAllListeners("error").on("error", () => {});
  }

  close(): void {
    this.#stdin?.close();
    for (const stores of this.#stores.values()) stores.close();
  }

  /** A removal also finds copies that are unfinished. */
  get #isRemoving(): boolean {
    return /^rmr?$/.test(this.#command);
  }

  async #storeOf(location: string): Promise<Store> {
    const root = rootOf(location);
    if (!this.#stores.has(root)) this.#stores.set(root, await openStores([location], this.properties));
    return this.#stores.get(root)!.at(location);
  }

  /** A root that is missing may be a disk that is not mounted, so it is never made. */
  #makeUsersFolder(root: string): void {
    for (const folder of [`${root}/user`, root + userFolderPath()]) {
      try {
        mkdirSync(folder);
      } catch {
        // It is there, or the command will say what is wrong with its own path.
      }
    }
  }
}

export const isLink = (item: Item): boolean =>
  item.isLocal && (lstatSync(item.location, { throwIfNoEntry: false })?.isSymbolicLink() ?? false);

export const printable = (text: string): string => text.replace(/(?!\t)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, "?");
