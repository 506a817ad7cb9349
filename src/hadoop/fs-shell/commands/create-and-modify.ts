// The commands that make files and folders, and change what is known of them.

import { spawnSync } from "node:child_process";
import { chmodSync, statSync, utimesSync } from "node:fs";
import { contentFromBytes } from "../../../storage/file-content.ts";
import type { FileAttributes } from "../../../storage/store.ts";
import { modeOf, environmentWithSystemPath } from "../file-attributes.ts";
import { NO_SUCH_FILE, PathError, type ShellPath } from "../shell-path.ts";
import { isSymlink, type FsShellSession } from "../session.ts";
import { FsShellUsageError, type CommandArguments } from "../command-table.ts";

type AttributeChanges = Partial<Omit<FileAttributes, "blockBytes">>;

/** What a store does not keep is dropped, as in Hadoop. */
export async function setPathAttributes(item: ShellPath, attributes: AttributeChanges): Promise<void> {
  if (!item.isLocal) return item.store.setAttributes?.(item.location, attributes);
  const { mode, modifiedMs, owner, group } = attributes;
  if (mode !== undefined) chmodSync(item.location, mode);
  if (modifiedMs !== undefined) utimesSync(item.location, statSync(item.location).atime, new Date(modifiedMs));
  if (owner === undefined && group === undefined) return undefined;
  // Node takes only numbers.
  const names = (owner ?? "") + (group ? `:${group}` : "");
  const { status, stderr, error } = spawnSync("chown", ["--", names, item.location], {
    env: environmentWithSystemPath(),
    encoding: "utf8",
  });
  if (status !== 0) throw error ?? new PathError(item, stderr.trim().replace(/^chown: /, ""));
  return undefined;
}

/** Unlike most commands, these have work to do where nothing is. */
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

export function touch(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const stamp = options.get("t");
  const modifiedMs =
    stamp === undefined
      ? Date.now()
      : Date.parse(stamp.replace(/^(\d{4})(\d\d)(\d\d):(\d\d)(\d\d)(\d\d)$|.*/s, "$1-$2-$3T$4:$5:$6"));
  if (Number.isNaN(modifiedMs))
    throw new FsShellUsageError(
      `Unable to parse the specified timestamp ${stamp}. The expected format is yyyyMMdd:HHmmss`,
    );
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
  await session[options.has("R") ? "forEachRecursively" : "forEachPath"](items, async (item) => {
    // A link in a folder may lead to anyone's file.
    if (items.includes(item) || !isSymlink(item)) await setPathAttributes(item, changeFor(item));
  });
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
      mode = operator === "+" ? mode | bits : operator === "-" ? mode & ~bits : (mode & ~scope) | bits;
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
