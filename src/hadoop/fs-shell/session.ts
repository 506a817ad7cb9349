import { existsSync, lstatSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { createInterface, type Interface } from "node:readline";
import { resolveLocation, resolveLocationPattern } from "../../client/locations.ts";
import { openUserStores, resolveDefaultFs } from "../../client/store-credentials.ts";
import type { HadoopProperties } from "../conf/properties.ts";
import { mapConcurrently } from "../../util/concurrency.ts";
import { HowdahError, systemErrorCode } from "../../model/errors.ts";
import { DEFAULT_FS_ROOT, isRemoteLocation, pathInStore, storeRootOf } from "../../model/files/locations.ts";
import { redactText } from "../../model/secrets/detection.ts";
import { expandBraces, expandGlob, unescapeGlob } from "../../storage/listing/globs.ts";
import { MAX_CONCURRENT_STORE_REQUESTS, type Store } from "../../storage/store.ts";
import type { StoreRegistry } from "../../storage/store-registry.ts";
import {
  hasDefaultFileSystem,
  hasScheme,
  qualifyWithDefaultFs,
  hadoopUserHomePath,
} from "../conf/default-file-system.ts";
import { ShellPath, NO_SUCH_FILE, PathError, type PathStyle } from "./shell-path.ts";
import { FsShellUsageError } from "./command-table.ts";

const ERRNO_MESSAGES: Record<string, string> = {
  EACCES: "Permission denied",
  EPERM: "Operation not permitted",
  EROFS: "Read-only file system",
  ENOSPC: "No space left on device",
  EDQUOT: "Disk quota exceeded",
  ENOENT: NO_SUCH_FILE,
  ENOTDIR: "Is not a directory",
  EISDIR: "Is a directory",
  EEXIST: "File exists",
  ELOOP: "Too many levels of symbolic links",
  ENAMETOOLONG: "File name too long",
};

/** Null for an error that is no fault of a path's. */
export function toPathError(displayPath: string, error: unknown): PathError | null {
  if (error instanceof PathError) return error;
  if (error instanceof HowdahError) return new PathError(displayPath, `${error.message} ${error.remedy}`);
  const code = systemErrorCode(error);
  return code && "syscall" in (error as Error)
    ? new PathError(displayPath, ERRNO_MESSAGES[code] ?? (error as Error).message)
    : null;
}

const hasWildcard = (operand: string) => /[*?[{]/.test(operand.replace(/\\./gs, ""));

interface MatchOptions {
  isLocal?: boolean;
  mayMatchNothing?: boolean;
  /** Hears of each checksum that a glob matches, which is not among the results. */
  onChecksum?: (item: ShellPath) => void;
}

/** One run of the file shell: its paths, its stores, its output and its exit code. */
export class FsShellSession {
  readonly properties: HadoopProperties;
  exitCode = 0;
  errorCount = 0;
  readonly #command: string;
  readonly #warnings = new Set<string>();
  readonly #stores = new Map<string, StoreRegistry>();
  #stdin: Interface | undefined;
  #lines: AsyncIterator<string> | undefined;

  constructor(command: string, properties: HadoopProperties) {
    this.#command = command;
    this.properties = properties;
  }

  /** What a path or a glob names. A path where nothing is gives one item, and such a glob gives none. */
  async expandPath(operand: string, { isLocal = false, onChecksum }: MatchOptions = {}): Promise<ShellPath[]> {
    if (operand === "") throw new FsShellUsageError("Can not create a Path from an empty string");
    const isOnDefault = !isLocal && hasDefaultFileSystem(this.properties);
    const qualifiedOperand = isOnDefault ? qualifyWithDefaultFs(operand) : operand;
    const given = resolveLocationPattern(qualifiedOperand, process.cwd());
    if (isLocal && isRemoteLocation(given)) throw new PathError(operand, "Is not a local path");
    const isOnDefaultRoot = storeRootOf(given) === DEFAULT_FS_ROOT;
    const style: PathStyle = {
      root: isOnDefaultRoot
        ? resolveDefaultFs(`${DEFAULT_FS_ROOT}/`, this.properties).replace(/\/$/, "")
        : storeRootOf(given),
      prefix: hasScheme(operand) ? storeRootOf(given) || "file://" : "",
      start:
        hasScheme(operand) || operand.startsWith("/") ? null : isOnDefault ? hadoopUserHomePath() : process.cwd(),
    };
    const pattern = resolveDefaultFs(given, this.properties, true);
    const store = await this.#getStore(pattern);
    // The shell has expanded a local name already, so what is left in it may be meant as it is.
    const literal = isLocal ? resolveLocation(operand, process.cwd()) : null;
    if (literal && (!hasWildcard(operand) || (await store.stat(literal))))
      return [new ShellPath(store, literal, await store.stat(literal), style)];
    if (isOnDefaultRoot && !isRemoteLocation(pattern) && !existsSync(style.root))
      throw new PathError(operand, `The folder of fs.defaultFS, ${style.root}, is missing. Is its disk mounted?`);
    // Braces and backslashes can hide a .. until now.
    if (
      isOnDefaultRoot &&
      expandBraces(pathInStore(given)).some((each) => unescapeGlob(each).split("/").includes(".."))
    )
      throw new PathError(operand, "Has a .. in braces or escaped, which could lead out of the file system");
    if (hasWildcard(operand)) {
      const items = (await expandGlob(store, pattern)).map(
        (entry) => new ShellPath(store, entry.path, entry, style),
      );
      for (const item of items) if (item.isChecksum) onChecksum?.(item);
      const visible = items.filter(
        ({ isTemporaryCopy, isChecksum }) => !isChecksum && (!isTemporaryCopy || this.#isRemoving),
      );
      if (this.#isRemoving) return visible;
      const settled = await mapConcurrently(visible, MAX_CONCURRENT_STORE_REQUESTS, (item) =>
        item.hideIfCopyUnfinished(),
      );
      return settled.filter(({ entry }) => entry);
    }

    const location = unescapeGlob(pattern);
    // On a real HDFS, its administrator makes users' folders.
    const isInUserHome = isOnDefaultRoot && `${location}/`.startsWith(`${style.root}${hadoopUserHomePath()}/`);
    if (isInUserHome && !isRemoteLocation(location)) this.#makeUserHomeFolder(style.root);
    const isImplied =
      isOnDefaultRoot &&
      location.startsWith("s3") &&
      [style.root, style.root + hadoopUserHomePath()].includes(location);
    const implied = isImplied ? ({ kind: "folder", path: location, modifiedMs: Date.now() } as const) : null;
    const item = new ShellPath(store, location, (await store.stat(location)) ?? implied, style);
    return [this.#isRemoving || isImplied ? item : await item.hideIfCopyUnfinished()];
  }

  /** For a destination. */
  async expandOnePath(operand: string, options?: { isLocal: boolean }): Promise<ShellPath> {
    const [item, other] = await this.expandPath(operand, options);
    if (!item || other) throw new PathError(operand, item ? "Too many matches" : NO_SUCH_FILE);
    return item;
  }

  /** As in Hadoop, every glob is expanded, and those that match nothing are reported, before any work is done. */
  async expandOperands(
    operands: string[],
    { mayMatchNothing = false, ...options }: MatchOptions = {},
  ): Promise<ShellPath[]> {
    const lists: ShellPath[][] = [];
    for (const operand of operands) {
      await this.runReportingErrors(operand, async () => {
        lists.push(await this.expandPath(operand, options));
        if (lists.at(-1)!.length === 0 && !mayMatchNothing) throw new PathError(operand, NO_SUCH_FILE);
      });
    }
    return lists.flat();
  }

  /** Does the work on each item. One where nothing is, is an error. */
  async forEachPath(items: ShellPath[], work: (item: ShellPath) => Promise<void> | void): Promise<void> {
    for (const item of items) {
      await this.runReportingErrors(item.displayPath, async () => {
        if (!item.entry) throw new PathError(item, NO_SUCH_FILE);
        await work(item);
      });
    }
  }

  /** The same, and for all that is in them. A link to a folder is not followed from inside one. */
  async forEachRecursively(items: ShellPath[], work: (item: ShellPath) => Promise<void> | void): Promise<void> {
    await this.forEachPath(items, async (item) => {
      await work(item);
      if (item.isFolder)
        await this.forEachRecursively(
          (await item.children()).filter((child) => !(child.isFolder && isSymlink(child))),
          work,
        );
    });
  }

  /** Stops at the first item that fails, and resolves to whether none did. */
  async forEachUntilFailure(
    items: ShellPath[],
    work: (item: ShellPath) => Promise<void>,
    { mayBeMissing = false } = {},
  ): Promise<boolean> {
    const runOne = (item: ShellPath) =>
      this.runReportingErrors(item.displayPath, async () => {
        if (!item.entry && !mayBeMissing) throw new PathError(item, NO_SUCH_FILE);
        await work(item);
      });
    for (const item of items) if (!(await runOne(item))) return false;
    return true;
  }

  /** Reports what `work` throws about the path `shown`, so that the command can go on. Resolves to whether it succeeded. */
  async runReportingErrors(displayPath: string, work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      const pathError = toPathError(displayPath, error);
      if (!pathError) throw error;
      this.reportError(pathError.message);
      return false;
    }
  }

  /** For what a store cannot do and Hadoop passes over. The exit code stays as it is. */
  warnOnce(message: string): void {
    if (!this.#warnings.has(message)) process.stderr.write(`${this.#command}: Warning: ${message}\n`);
    this.#warnings.add(message);
  }

  reportError(message: string): void {
    process.stderr.write(`${this.#command}: ${replaceControlCharacters(redactText(message))}\n`);
    this.exitCode = 1;
    this.errorCount++;
  }

  async print(line: string): Promise<void> {
    // A name must not be able to drive a terminal. A program gets it as it is.
    await this.write(Buffer.from(`${process.stdout.isTTY ? replaceControlCharacters(line) : line}\n`));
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
  homeFolderOf(item: ShellPath): string {
    const { root } = item.style;
    return root === "" ? homedir() : root + hadoopUserHomePath();
  }

  /** For a command that prints as it changes things, and must not be left half done by a reader such as `head`. */
  ignoreBrokenPipe(): void {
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

  async #getStore(location: string): Promise<Store> {
    const root = storeRootOf(location);
    if (!this.#stores.has(root)) this.#stores.set(root, await openUserStores([location], this.properties));
    return this.#stores.get(root)!.at(location);
  }

  /** A root that is missing may be a disk that is not mounted, so it is never made. */
  #makeUserHomeFolder(root: string): void {
    for (const folder of [`${root}/user`, root + hadoopUserHomePath()]) {
      try {
        mkdirSync(folder);
      } catch {
        // It is there, or the command will say what is wrong with its own path.
      }
    }
  }
}

export const isSymlink = (item: ShellPath): boolean =>
  item.isLocal && (lstatSync(item.location, { throwIfNoEntry: false })?.isSymbolicLink() ?? false);

export const replaceControlCharacters = (text: string): string =>
  text.replace(/(?!\t)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, "?");
