// The commands that describe files.

import { accessSync, constants } from "node:fs";
import { formatLocalTime, formatUtcTime } from "../../util/text.ts";
import { matcherFor, expandBraces, unescapeGlob } from "../../storage/globs.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import { blockBytesOf, modeOf, ownersOf, permissionsOf, replicationOf, sizeText } from "./facts.ts";
import type { Item } from "./item.ts";
import { isLink, printable, type Session } from "./session.ts";
import { UsageError, type Call } from "./usage.ts";

export const orHere = (operands: string[]): string[] => (operands.length > 0 ? operands : ["."]);

export async function ls(session: Session, { options, operands }: Call): Promise<void> {
  const opensFolders = !options.has("d");
  const isRecursive = options.has("R") && opensFolders;
  /** They only grow, as in Hadoop. */
  const widths = { replication: 3, size: 10, owner: 0, group: 0 };

  async function show(items: Item[]): Promise<void> {
    for (const item of items) {
      const cells = { replication: String(replicationOf(item)), size: String(item.size), ...ownersOf(item) };
      for (const name of ["replication", "size", "owner", "group"] as const)
        widths[name] = Math.max(widths[name], cells[name].length);
    }
    await session.each(items, async (item) => {
      const { owner, group } = ownersOf(item);
      const cells = [
        (item.isFolder ? "d" : "-") + permissionsOf(item),
        String(item.isFolder ? "-" : replicationOf(item)).padStart(widths.replication),
        owner.padEnd(widths.owner),
        group.padEnd(widths.group),
        sizeText(item.size, options.has("h")).padStart(widths.size),
        formatLocalTime(item.entry!.modifiedMs).slice(0, 16),
      ];
      await session.print(
        [...(options.has("C") ? [] : cells), options.has("q") ? printable(item.shown) : item.shown].join(" "),
      );
      if (isRecursive && item.isFolder && !isLink(item)) await show(inOrder(await item.children(), options));
    });
  }

  await session.each(await session.matchAll(orHere(operands)), async (item) => {
    if (!item.isFolder || !opensFolders) return show([item]);
    const children = inOrder(await item.children(), options);
    if (children.length > 0 && !isRecursive && !options.has("C"))
      await session.print(`Found ${children.length} items`);
    return show(children);
  });
}

function inOrder(byName: Item[], options: Call["options"]): Item[] {
  const sign = options.has("r") ? -1 : 1;
  if (options.has("t")) return byName.toSorted((a, b) => sign * (b.entry!.modifiedMs - a.entry!.modifiedMs));
  if (options.has("S")) return byName.toSorted((a, b) => sign * (b.size - a.size));
  return options.has("r") ? byName.toReversed() : byName;
}

export async function stat(session: Session, { operands }: Call): Promise<void> {
  const format = operands[0]!.includes("%") ? operands.shift()! : "%y";
  if (operands.length === 0) throw new UsageError("Not enough arguments: expected 1 but got 0");
  await session.each(await session.matchAll(operands), (item) => {
    const { modifiedMs } = item.entry!;
    const fields: Record<string, () => string | number> = {
      a: () => (modeOf(item) & 0o1777).toString(8),
      A: () => permissionsOf(item),
      b: () => item.size,
      F: () => (item.isFolder ? "directory" : "regular file"),
      g: () => ownersOf(item).group,
      n: () => item.name,
      o: () => blockBytesOf(item),
      r: () => replicationOf(item),
      u: () => ownersOf(item).owner,
      y: () => formatUtcTime(modifiedMs),
      Y: () => modifiedMs,
    };
    if (/%x/i.test(format.replaceAll("%%", "")))
      throw new UsageError("Howdah does not know when a file was last read");
    return session.print(format.replace(/%(.?)/gs, (_, letter: string) => String(fields[letter]?.() ?? letter)));
  });
}

export async function test(session: Session, { options, operands }: Call): Promise<void> {
  if (options.size !== 1)
    throw new UsageError(options.size === 0 ? "No test flag given" : "Only one test flag is allowed");
  const [flag] = options.keys();
  for (const item of await session.matchAll(operands)) {
    const tests: Record<string, () => boolean> = {
      e: () => true,
      d: () => item.isFolder,
      f: () => !item.isFolder,
      s: () => item.size > 0,
      z: () => item.size === 0,
      r: () => may(item, constants.R_OK),
      w: () => may(item, constants.W_OK),
    };
    if (!item.entry || !tests[flag!]!()) session.exitCode = 1;
  }
}

/** On HDFS it goes by the mode, where the user is taken to be in the file's group. */
function may(item: Item, right: number): boolean {
  if (!item.isLocal)
    return (modeOf(item) & (ownersOf(item).owner === hadoopUser() ? right << 6 : (right << 3) | right)) !== 0;
  try {
    accessSync(item.location, right);
    return true;
  } catch {
    return false;
  }
}

export async function find(session: Session, { operands }: Call): Promise<void> {
  const firstTest = operands.findIndex((word) => word.startsWith("-"));
  const expression = firstTest < 0 ? [] : operands.splice(firstTest);
  const steps: ((item: Item) => Promise<boolean> | boolean)[] = [];
  if (!expression.some((word) => word.startsWith("-print"))) expression.push("-print");
  for (let word; (word = expression.shift()) !== undefined;) {
    if (word === "-print") steps.push((item) => session.print(item.shown).then(() => true));
    else if (word === "-print0")
      steps.push((item) => session.write(Buffer.from(`${item.shown}\0`)).then(() => true));
    else if ((word === "-name" || word === "-iname") && expression.length > 0) {
      const fold = word === "-name" ? (text: string) => text : (text: string) => text.toLowerCase();
      const globs = expandBraces(fold(expression.shift()!)).map((glob) => matcherFor(glob) ?? unescapeGlob(glob));
      steps.push(({ name }) =>
        globs.some((glob) => (typeof glob === "string" ? glob === fold(name) : glob.test(fold(name)))),
      );
    } else if (word !== "-a" && word !== "-and") return session.complain(`Unexpected argument: ${word}`);
  }
  return session.eachBelow(await session.matchAll(orHere(operands)), async (item) => {
    for (const step of steps) if (!(await step(item))) break;
  });
}
