import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { createInterface, type Interface } from "node:readline";
import { resolveLocation, resolveLocationPattern } from "../../client/locations.ts";
import { openUserStores, resolveDefaultFs } from "../../client/store-credentials.ts";
import type { HadoopProperties } from "../conf/properties.ts";
import { mapConcurrently } from "../../util/concurrency.ts";

import {
  DEFAULT_FS_ROOT,
  isRemoteLocation,
  pathInStore,
  storeKindOf,
  storeRootOf,
} from "../../model/files/locations.ts";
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
import { ShellPath, type PathStyle } from "./shell-path.ts";
import { NO_SUCH_FILE, PathError, toPathError } from "./path-error.ts";
import { FsShellUsageError } from "./command-table.ts";
import { isWithin } from "../../util/paths.ts";

const hasWildcard = (operand: string) => /[*?[{]/.test(operand.replace(/\\./gs, ""));

interface MatchOptions {
  isLocal?: boolean;
  mayMatchNothing?: boolean;
  /** Called for each checksum file that a glob matches. Such files are left out of the results. */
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

  /** Finds what a path or a glob names. A missing path gives one item without an entry. A glob may give no items. */
  async expandPath(operand: string, { isLocal = false, onChecksum }: MatchOptions = {}): Promise<ShellPath[]> {
    if (operand === "") throw new FsShellUsageError("Can not create a Path from an empty string");
    const isOnDefault = !isLocal && hasDefaultFileSystem(this.properties);
    const qualifiedOperand = isOnDefault ? qualifyWithDefaultFs(operand) : operand;
    const given = resolveLocationPattern(qualifiedOperand, process.cwd());
    if (isLocal && isRemoteLocation(given)) throw new PathError(operand, "Is not a local path");
    const isOnDefaultRoot = storeRootOf(given) === DEFAULT_FS_ROOT;
    const workingFolder = isOnDefault ? hadoopUserHomePath() : process.cwd();
    const style: PathStyle = {
      root: isOnDefaultRoot
        ? resolveDefaultFs(`${DEFAULT_FS_ROOT}/`, this.properties).replace(/\/$/, "")
        : storeRootOf(given),
      prefix: hasScheme(operand) ? storeRootOf(given) || "file://" : "",
      start: hasScheme(operand) || operand.startsWith("/") ? null : workingFolder,
    };
    const pattern = resolveDefaultFs(given, this.properties, true);
    const store = await this.#getStore(pattern);
    // The user's shell has expanded a local name already, so any wildcard that is left may be part of the name.
    const literal = isLocal ? resolveLocation(operand, process.cwd()) : null;
    if (literal && (!hasWildcard(operand) || (await store.stat(literal))))
      return [new ShellPath(store, literal, await store.stat(literal), style)];
    if (isOnDefaultRoot && !isRemoteLocation(pattern) && !existsSync(style.root))
      throw new PathError(operand, `The folder of fs.defaultFS, ${style.root}, is missing. Is its disk mounted?`);
    // Resolving the path removed each plain `..`, but not one in braces or behind backslashes.
    if (
      isOnDefaultRoot &&
      expandBraces(pathInStore(given)).some((each) => unescapeGlob(each).split("/").includes(".."))
    )
      throw new PathError(operand, "Has a .. in braces or escaped, which could lead out of the file system");
    if (hasWildcard(operand)) return this.#matchGlob(store, pattern, style, onChecksum);
    return [await this.#findPath(store, unescapeGlob(pattern), style, isOnDefaultRoot)];
  }

  /** Expands an operand that must name exactly one path, such as a destination. */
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
        const items = await this.expandPath(operand, options);
        lists.push(items);
        if (items.length === 0 && !mayMatchNothing) throw new PathError(operand, NO_SUCH_FILE);
      });
    }
    return lists.flat();
  }

  /** Does the work on each item, and reports its errors. A missing path is an error. */
  async forEachPath(items: ShellPath[], work: (item: ShellPath) => Promise<void> | void): Promise<void> {
    for (const item of items) {
      await this.runReportingErrors(item.displayPath, async () => {
        if (!item.entry) throw new PathError(item, NO_SUCH_FILE);
        await work(item);
      });
    }
  }

  /** Like `forEachPath`, and for everything inside the items too. A link to a folder is followed only at the top. */
  async forEachRecursively(items: ShellPath[], work: (item: ShellPath) => Promise<void> | void): Promise<void> {
    await this.forEachPath(items, async (item) => {
      await work(item);
      if (!item.isFolder) return;
      const children = (await item.children()).filter((child) => !(child.isFolder && child.isSymlink));
      await this.forEachRecursively(children, work);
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

  /**
   * Reports what `work` throws about a path, so that the command can continue. Resolves to whether `work` succeeded.
   */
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

  /** Warns of something that a store cannot do and that Hadoop ignores. The exit code stays as it is. */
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
    // A file's name must not be able to control a terminal. A pipe gets the name unchanged.
    await this.write(Buffer.from(`${process.stdout.isTTY ? replaceControlCharacters(line) : line}\n`));
  }

  /** Writes to stdout. The caller may reuse the bytes once the promise has resolved. */
  write = (bytes: Uint8Array): Promise<void> =>
    new Promise((resolve) => {
      process.stdout.write(bytes, () => resolve());
    });

  /** Resolves to the next line of stdin, or to an empty string at the end of stdin. */
  async readLine(): Promise<string> {
    this.#stdin ??= createInterface({ input: process.stdin });
    this.#lines ??= this.#stdin[Symbol.asyncIterator]();
    return ((await this.#lines.next()).value as string | undefined) ?? "";
  }

  /** Returns the user's home folder on the file system of `item`. */
  homeFolderOf(item: ShellPath): string {
    const { root } = item.style;
    return root === "" ? homedir() : root + hadoopUserHomePath();
  }

  /** Keeps a reader such as `head` from stopping a command halfway, if the command prints as it makes changes. */
  ignoreBrokenPipe(): void {
    process.stdout.removeAllListeners("error").on("error", () => {});
  }

  close(): void {
    this.#stdin?.close();
    for (const stores of this.#stores.values()) stores.close();
  }

  /** Whether the command is `-rm` or `-rmr`, which alone can see unfinished copies. */
  get #isRemoving(): boolean {
    return /^rmr?$/.test(this.#command);
  }

  async #matchGlob(
    store: Store,
    pattern: string,
    style: PathStyle,
    onChecksum: MatchOptions["onChecksum"],
  ): Promise<ShellPath[]> {
    const entries = await expandGlob(store, pattern);
    const items = entries.map((entry) => new ShellPath(store, entry.path, entry, style));
    for (const item of items) if (item.isChecksum) onChecksum?.(item);
    const visible = items.filter(
      ({ isTemporaryCopy, isChecksum }) => !isChecksum && (!isTemporaryCopy || this.#isRemoving),
    );
    if (this.#isRemoving) return visible;
    const checked = await mapConcurrently(visible, MAX_CONCURRENT_STORE_REQUESTS, (item) =>
      item.hideIfCopyUnfinished(),
    );
    return checked.filter(({ entry }) => entry);
  }

  async #findPath(store: Store, location: string, style: PathStyle, isOnDefaultRoot: boolean): Promise<ShellPath> {
    const userHome = style.root + hadoopUserHomePath();
    // On a real HDFS, the administrator makes the users' folders. In a local folder that stands in for it, nobody
    // would.
    if (isOnDefaultRoot && isWithin(location, userHome) && !isRemoteLocation(location))
      this.#makeUserHomeFolder(style.root);
    // On S3, the root and the user's home count as folders even while no object lies in them.
    const isImplied =
      isOnDefaultRoot && storeKindOf(location) === "s3" && [style.root, userHome].includes(location);
    const implied = isImplied ? ({ kind: "folder", path: location, modifiedMs: Date.now() } as const) : null;
    const item = new ShellPath(store, location, (await store.stat(location)) ?? implied, style);
    return this.#isRemoving || isImplied ? item : item.hideIfCopyUnfinished();
  }

  async #getStore(location: string): Promise<Store> {
    const root = storeRootOf(location);
    const stores = this.#stores.get(root) ?? (await openUserStores([location], this.properties));
    this.#stores.set(root, stores);
    return stores.at(location);
  }

  /** Creates `/user/NAME` below `root`. A missing root may be a disk that is not mounted, so it is never created. */
  #makeUserHomeFolder(root: string): void {
    for (const folder of [`${root}/user`, root + hadoopUserHomePath()]) {
      try {
        mkdirSync(folder);
      } catch {
        // The folder exists, or else the command will report what is wrong with its own path.
      }
    }
  }
}

/** Puts `?` for control characters other than tab, line separators, and the marks that change text direction. */
export const replaceControlCharacters = (text: string): string =>
  text.replace(/(?!\t)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, "?");
