// The commands that describe files.

import { accessSync, constants } from "node:fs";
import { formatLocalTime, formatUtcTime } from "../../../util/text.ts";
import { compileGlobSegment, expandBraces, unescapeGlob } from "../../../storage/listing/globs.ts";
import { hadoopUser } from "../../conf/default-file-system.ts";
import {
  blockBytesOf,
  modeOf,
  resolveOwnerAndGroup,
  formatPermissions,
  replicationOf,
  formatHadoopSize,
} from "../file-attributes.ts";
import type { ShellPath } from "../shell-path.ts";
import { replaceControlCharacters, type FsShellSession } from "../session.ts";
import { FsShellUsageError, type CommandArguments } from "../command-table.ts";

export const orCurrentFolder = (operands: string[]): string[] => (operands.length > 0 ? operands : ["."]);

export async function ls(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const listsFolderContents = !options.has("d");
  const isRecursive = options.has("R") && listsFolderContents;
  /** The widths of the columns, which only grow, as in Hadoop. */
  const widths = { replication: 3, size: 10, owner: 0, group: 0 };

  async function printEntries(items: ShellPath[]): Promise<void> {
    for (const item of items) {
      const cells = {
        replication: String(replicationOf(item)),
        size: String(item.size),
        ...resolveOwnerAndGroup(item),
      };
      for (const name of ["replication", "size", "owner", "group"] as const)
        widths[name] = Math.max(widths[name], cells[name].length);
    }
    await session.forEachPath(items, async (item) => {
      const { owner, group } = resolveOwnerAndGroup(item);
      const cells = [
        (item.isFolder ? "d" : "-") + formatPermissions(item),
        String(item.isFolder ? "-" : replicationOf(item)).padStart(widths.replication),
        owner.padEnd(widths.owner),
        group.padEnd(widths.group),
        formatHadoopSize(item.size, options.has("h")).padStart(widths.size),
        formatLocalTime(item.existingEntry.modifiedMs).slice(0, 16),
      ];
      const path = options.has("q") ? replaceControlCharacters(item.displayPath) : item.displayPath;
      await session.print(options.has("C") ? path : [...cells, path].join(" "));
      if (isRecursive && item.isFolder && !item.isSymlink)
        await printEntries(sortForListing(await item.children(), options));
    });
  }

  await session.forEachPath(await session.expandOperands(orCurrentFolder(operands)), async (item) => {
    if (!item.isFolder || !listsFolderContents) return printEntries([item]);
    const children = sortForListing(await item.children(), options);
    if (children.length > 0 && !isRecursive && !options.has("C"))
      await session.print(`Found ${children.length} items`);
    return printEntries(children);
  });
}

function sortForListing(byName: ShellPath[], options: CommandArguments["options"]): ShellPath[] {
  const sign = options.has("r") ? -1 : 1;
  if (options.has("t"))
    return byName.toSorted((a, b) => sign * (b.existingEntry.modifiedMs - a.existingEntry.modifiedMs));
  if (options.has("S")) return byName.toSorted((a, b) => sign * (b.size - a.size));
  return options.has("r") ? byName.toReversed() : byName;
}

export async function stat(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  const format = operands[0]!.includes("%") ? operands.shift()! : "%y";
  if (operands.length === 0) throw new FsShellUsageError("Not enough arguments: expected 1 but got 0");
  await session.forEachPath(await session.expandOperands(operands), (item) => {
    const { modifiedMs } = item.existingEntry;
    const fields: Record<string, () => string | number> = {
      a: () => (modeOf(item) & 0o1777).toString(8),
      A: () => formatPermissions(item),
      b: () => item.size,
      F: () => (item.isFolder ? "directory" : "regular file"),
      g: () => resolveOwnerAndGroup(item).group,
      n: () => item.name,
      o: () => blockBytesOf(item),
      r: () => replicationOf(item),
      u: () => resolveOwnerAndGroup(item).owner,
      y: () => formatUtcTime(modifiedMs),
      Y: () => modifiedMs,
    };
    if (/%x/i.test(format.replaceAll("%%", "")))
      throw new FsShellUsageError("Howdah does not know when a file was last read");
    return session.print(format.replace(/%(.?)/gs, (_, letter: string) => String(fields[letter]?.() ?? letter)));
  });
}

export async function test(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  if (options.size !== 1)
    throw new FsShellUsageError(options.size === 0 ? "No test flag given" : "Only one test flag is allowed");
  const [flag] = options.keys();
  for (const item of await session.expandOperands(operands)) {
    const tests: Record<string, () => boolean> = {
      e: () => true,
      d: () => item.isFolder,
      f: () => !item.isFolder,
      s: () => item.size > 0,
      z: () => item.size === 0,
      r: () => hasAccess(item, constants.R_OK),
      w: () => hasAccess(item, constants.W_OK),
    };
    if (!item.entry || !tests[flag!]!()) session.exitCode = 1;
  }
}

/** On a remote store, the mode decides, and the user is assumed to be in the file's group. */
function hasAccess(item: ShellPath, right: number): boolean {
  if (!item.isLocal) {
    const isOwner = resolveOwnerAndGroup(item).owner === hadoopUser();
    const bits = isOwner ? right << 6 : (right << 3) | right;
    return (modeOf(item) & bits) !== 0;
  }
  try {
    accessSync(item.location, right);
    return true;
  } catch {
    return false;
  }
}

/** One test or action of a `-find` expression. The rest of the expression runs only if the result is true. */
type FindPredicate = (item: ShellPath) => Promise<boolean> | boolean;

function createNamePredicate(pattern: string, { ignoresCase }: { ignoresCase: boolean }): FindPredicate {
  const fold = (text: string) => (ignoresCase ? text.toLowerCase() : text);
  const globs = expandBraces(fold(pattern)).map((glob) => compileGlobSegment(glob) ?? unescapeGlob(glob));
  return ({ name }) =>
    globs.some((glob) => (typeof glob === "string" ? glob === fold(name) : glob.test(fold(name))));
}

export async function find(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  const firstTest = operands.findIndex((word) => word.startsWith("-"));
  const expression = firstTest < 0 ? [] : operands.splice(firstTest);
  const predicates: FindPredicate[] = [];
  if (!expression.some((word) => word.startsWith("-print"))) expression.push("-print");
  const printWith =
    (print: (path: string) => Promise<void>): FindPredicate =>
    async (item) => {
      await print(item.displayPath);
      return true;
    };
  while (expression.length > 0) {
    const word = expression.shift()!;
    if (word === "-print") predicates.push(printWith((path) => session.print(path)));
    else if (word === "-print0") predicates.push(printWith((path) => session.write(Buffer.from(`${path}\0`))));
    else if ((word === "-name" || word === "-iname") && expression.length > 0) {
      const pattern = expression.shift()!;
      predicates.push(createNamePredicate(pattern, { ignoresCase: word === "-iname" }));
    } else if (word !== "-a" && word !== "-and") return session.reportError(`Unexpected argument: ${word}`);
  }
  return session.forEachRecursively(await session.expandOperands(orCurrentFolder(operands)), async (item) => {
    for (const predicate of predicates) if (!(await predicate(item))) break;
  });
}
