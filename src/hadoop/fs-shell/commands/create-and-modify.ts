// The commands that make files and folders, and change their attributes.

import { contentFromBytes } from "../../../storage/file-content.ts";

import { modeOf, setPathAttributes, type AttributeChanges } from "../file-attributes.ts";
import type { ShellPath } from "../shell-path.ts";
import { NO_SUCH_FILE, PathError } from "../path-error.ts";
import type { FsShellSession } from "../session.ts";
import { FsShellUsageError, type CommandArguments } from "../command-table.ts";

/** Does the work on each path that the operands name. Unlike `session.forEachPath`, it takes missing paths too. */
async function forEachOperand(
  session: FsShellSession,
  operands: string[],
  work: (item: ShellPath) => Promise<void>,
): Promise<void> {
  for (const item of await session.expandOperands(operands))
    await session.runReportingErrors(item.displayPath, () => work(item));
}

export function mkdir(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  return forEachOperand(session, operands, async (item) => {
    if (item.entry && !item.isFolder) throw new PathError(item, "Is not a directory");
    if (item.entry && !options.has("p")) throw new PathError(item, "File exists");
    if (!options.has("p") && !(await item.hasParent()))
      throw new PathError((await item.parent()).qualifiedPath, NO_SUCH_FILE);
    await item.store.makeFolder(item.location);
  });
}

async function createEmptyFile(item: ShellPath): Promise<void> {
  if (!(await item.hasParent())) throw new PathError(item, `${NO_SUCH_FILE}: \`${item.qualifiedPath}'`);
  await item.store.put(item.location, contentFromBytes(""));
}

export function touchz(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  return forEachOperand(session, operands, async (item) => {
    if (item.entry && item.file.size > 0) throw new PathError(item, "Not a zero-length file");
    await createEmptyFile(item);
  });
}

/** Parses `yyyyMMdd:HHmmss` in this machine's time zone. */
function parseTimestampMs(stamp: string): number {
  const format = /^(\d{4})(\d\d)(\d\d):(\d\d)(\d\d)(\d\d)$/;
  const timeMs = format.test(stamp) ? Date.parse(stamp.replace(format, "$1-$2-$3T$4:$5:$6")) : NaN;
  if (!Number.isNaN(timeMs)) return timeMs;
  throw new FsShellUsageError(
    `Unable to parse the specified timestamp ${stamp}. The expected format is yyyyMMdd:HHmmss`,
  );
}

export function touch(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const stamp = options.get("t");
  const modifiedMs = stamp === undefined ? Date.now() : parseTimestampMs(stamp);
  return forEachOperand(session, operands, async (item) => {
    if (!item.entry && options.has("c")) return;
    if (!item.entry) await createEmptyFile(item);
    if (options.has("a") && !options.has("m")) return;
    if (item.isOnS3 && (item.entry || stamp !== undefined))
      session.warnOnce("The time of a file on S3 cannot be set");
    await setPathAttributes(item, { modifiedMs });
  });
}

async function changeAttributes(
  session: FsShellSession,
  { options, operands }: CommandArguments,
  changeFor: (item: ShellPath) => AttributeChanges,
): Promise<void> {
  const items = await session.expandOperands(operands.slice(1));
  const change = async (item: ShellPath) => {
    // A link inside a folder is skipped, because it may lead to anyone's file.
    if (items.includes(item) || !item.isSymlink) await setPathAttributes(item, changeFor(item));
  };
  if (options.has("R")) await session.forEachRecursively(items, change);
  else await session.forEachPath(items, change);
}

export function chmod(session: FsShellSession, commandArguments: CommandArguments): Promise<void> {
  const text = commandArguments.operands[0]!;
  if (/^\+?[01]?[0-7]{3}$/.test(text))
    return changeAttributes(session, commandArguments, () => ({ mode: parseInt(text, 8) }));
  const clauses = text.split(",").map((clause) => /^([ugoa]*)([-+=])([rwxXt]*)$/.exec(clause));
  if (clauses.includes(null))
    throw new FsShellUsageError(`chmod : mode '${text}' does not match the expected pattern.`);
  return changeAttributes(session, commandArguments, (item) => {
    let mode = modeOf(item);
    const bitsOf = (letters: string, table: Record<string, number>) =>
      letters.split("").reduce((bits, letter) => bits | table[letter]!, 0);
    const rights = { r: 0o444, w: 0o222, x: 0o111, X: item.isFolder || mode & 0o111 ? 0o111 : 0, t: 0o1000 };
    for (const [, who, operator, what] of clauses as RegExpExecArray[]) {
      const scope = bitsOf(who || "a", { u: 0o700, g: 0o070, o: 0o1007, a: 0o1777 });
      const bits = bitsOf(what!, rights) & scope;
      if (operator === "+") mode |= bits;
      else if (operator === "-") mode &= ~bits;
      else mode = (mode & ~scope) | bits;
    }
    return { mode };
  });
}

export function chown(session: FsShellSession, commandArguments: CommandArguments): Promise<void> {
  const [, owner, group] = /^([\w./@-]+)?(?::([\w./@-]+)?)?$/.exec(commandArguments.operands[0]!) ?? [];
  if (!owner && !group)
    throw new FsShellUsageError(
      `'${commandArguments.operands[0]}' does not match expected pattern for [owner][:group].`,
    );
  return changeAttributes(session, commandArguments, () => ({ owner, group }));
}

export function chgrp(session: FsShellSession, commandArguments: CommandArguments): Promise<void> {
  const group = commandArguments.operands[0]!;
  if (!/^[\w./@-]+$/.test(group))
    throw new FsShellUsageError(`'${group}' does not match expected pattern for group`);
  return changeAttributes(session, commandArguments, () => ({ group }));
}

export async function setrep(
  session: FsShellSession,
  { operands: [text, ...paths] }: CommandArguments,
): Promise<void> {
  if (!/^[1-9]\d{0,3}$/.test(text!)) throw new FsShellUsageError("replication must be >= 1");
  await session.forEachRecursively(await session.expandOperands(paths), async (item) => {
    if (item.isFolder) return;
    await setPathAttributes(item, { replication: Number(text) });
    await session.print(`Replication ${text} set: ${item.displayPath}`);
  });
}
