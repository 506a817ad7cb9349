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
import { isSymlink, replaceControlCharacters, type FsShellSession } from "../session.ts";
import { FsShellUsageError, type CommandArguments } from "../command-table.ts";

export const orCurrentFolder = (operands: string[]): string[] => (operands.length > 0 ? operands : ["."]);

export async function ls(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const listsFolderContents = !options.has("d");
  const isRecursive = options.has("R") && listsFolderContents;
  /** They only grow, as in Hadoop. */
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
        formatLocalTime(item.entry!.modifiedMs).slice(0, 16),
      ];
      await session.print(
        [
          ...(options.has("C") ? [] : cells),
          options.has("q") ? replaceControlCharacters(item.displayPath) : item.displayPath,
        ].join(" "),
      );
      if (isRecursive && item.isFolder && !isSymlink(item))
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
  if (options.has("t")) return byName.toSorted((a, b) => sign * (b.entry!.modifiedMs - a.entry!.modifiedMs));
  if (options.has("S")) return byName.toSorted((a, b) => sign * (b.size - a.size));
  return options.has("r") ? byName.toReversed() : byName;
}

export async function stat(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  const format = operands[0]!.includes("%") ? operands.shift()! : "%y";
  if (operands.length === 0) throw new FsShellUsageError("Not enough arguments: expected 1 but got 0");
  await session.forEachPath(await session.expandOperands(operands), (item) => {
    const { modifiedMs } = item.entry!;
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

/** On HDFS it goes by the mode, where the user is taken to be in the file's group. */
function hasAccess(item: ShellPath, right: number): boolean {
  if (!item.isLocal)
    return (
      (modeOf(item) & (resolveOwnerAndGroup(item).owner === hadoopUser() ? right << 6 : (right << 3) | right)) !== 0
    );
  try {
    accessSync(item.location, right);
    return true;
  } catch {
    return false;
  }
}

export async function find(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  const firstTest = operands.findIndex((word) => word.startsWith("-"));
  const expression = firstTest < 0 ? [] : operands.splice(firstTest);
  const predicates: ((item: ShellPath) => Promise<boolean> | boolean)[] = [];
  if (!expression.some((word) => word.startsWith("-print"))) expression.push("-print");
  for (let word; (word = expression.shift()) !== undefined;) {
    if (word === "-print") predicates.push((item) => session.print(item.displayPath).then(() => true));
    else if (word === "-print0")
      predicates.push((item) => session.write(Buffer.from(`${item.displayPath}\0`)).then(() => true));
    else if ((word === "-name" || word === "-iname") && expression.length > 0) {
      const fold = word === "-name" ? (text: string) => text : (text: string) => text.toLowerCase();
      const globs = expandBraces(fold(expression.shift()!)).map(
        (glob) => compileGlobSegment(glob) ?? unescapeGlob(glob),
      );
      predicates.push(({ name }) =>
        globs.some((glob) => (typeof glob === "string" ? glob === fold(name) : glob.test(fold(name)))),
      );
    } else if (word !== "-a" && word !== "-and") return session.reportError(`Unexpected argument: ${word}`);
  }
  return session.forEachRecursively(await session.expandOperands(orCurrentFolder(operands)), async (item) => {
    for (const predicate of predicates) if (!(await predicate(item))) break;
  });
}
