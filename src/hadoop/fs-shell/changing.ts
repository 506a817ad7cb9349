// The commands that make files and folders, and change what is known of them.

import { spawnSync } from "node:child_process";
import { chmodSync, statSync, utimesSync } from "node:fs";
import { contentOf } from "../../storage/content.ts";
import type { Details } from "../../storage/store.ts";
import { modeOf, systemPath } from "./facts.ts";
import { NOT_FOUND, PathError, type Item } from "./item.ts";
import { isLink, type Session } from "./session.ts";
import { UsageError, type Call } from "./usage.ts";

type Change = Partial<Omit<Details, "blockBytes">>;

/** What a store does not keep is dropped, as in Hadoop. */
export async function change(item: Item, details: Change): Promise<void> {
  if (!item.isLocal) return item.store.change?.(item.location, details);
  const { mode, modifiedMs, owner, group } = details;
  if (mode !== undefined) chmodSync(item.location, mode);
  if (modifiedMs !== undefined) utimesSync(item.location, statSync(item.location).atime, new Date(modifiedMs));
  if (owner === undefined && group === undefined) return undefined;
  // Node takes only numbers.
  const names = (owner ?? "") + (group ? `:${group}` : "");
  const { status, stderr, error } = spawnSync("chown", ["--", names, item.location], {
    env: systemPath(),
    encoding: "utf8",
  });
  if (status !== 0) throw error ?? new PathError(item, stderr.trim().replace(/^chown: /, ""));
  return undefined;
}

/** Unlike most commands, these have work to do where nothing is. */
async function onEach(session: Session, operands: string[], work: (item: Item) => Promise<void>): Promise<void> {
  for (const item of await session.matchAll(operands)) await session.attempt(item.shown, () => work(item));
}

export function mkdir(session: Session, { options, operands }: Call): Promise<void> {
  return onEach(session, operands, async (item) => {
    if (item.entry && !item.isFolder) throw new PathError(item, "Is not a directory");
    if (item.entry && !options.has("p")) throw new PathError(item, "File exists");
    if (!options.has("p") && !(await item.hasParent()))
      throw new PathError((await item.parent()).qualified, NOT_FOUND);
    await item.store.makeFolder(item.location);
  });
}

async function makeEmpty(item: Item): Promise<void> {
  if (!(await item.hasParent())) throw new PathError(item, `${NOT_FOUND}: \`${item.qualified}'`);
  await item.store.put(item.location, contentOf(""));
}

export function touchz(session: Session, { operands }: Call): Promise<void> {
  return onEach(session, operands, async (item) => {
    if (item.entry && item.file.size > 0) throw new PathError(item, "Not a zero-length file");
    await makeEmpty(item);
  });
}

export function touch(session: Session, { options, operands }: Call): Promise<void> {
  const stamp = options.get("t");
  const modifiedMs =
    stamp === undefined
      ? Date.now()
      : Date.parse(stamp.replace(/^(\d{4})(\d\d)(\d\d):(\d\d)(\d\d)(\d\d)$|.*/s, "$1-$2-$3T$4:$5:$6"));
  if (Number.isNaN(modifiedMs))
    throw new UsageError(
      `Unable to parse the specified timestamp ${stamp}. The expected format is yyyyMMdd:HHmmss`,
    );
  return onEach(session, operands, async (item) => {
    if (!item.entry && options.has("c")) return;
    if (!item.entry) await makeEmpty(item);
    if (options.has("a") && !options.has("m")) return;
    if (item.isOnS3 && (item.entry || stamp !== undefined))
      session.warnOnce("The time of a file on S3 cannot be set");
    await change(item, { modifiedMs });
  });
}

async function changeAll(
  session: Session,
  { options, operands }: Call,
  changeFor: (item: Item) => Change,
): Promise<void> {
  const items = await session.matchAll(operands.slice(1));
  await session[options.has("R") ? "eachBelow" : "each"](items, async (item) => {
    // A link in a folder may lead to anyone's file.
    if (items.includes(item) || !isLink(item)) await change(item, changeFor(item));
  });
}

export function chmod(session: Session, call: Call): Promise<void> {
  const text = call.operands[0]!;
  if (/^\+?[01]?[0-7]{3}$/.test(text)) return changeAll(session, call, () => ({ mode: parseInt(text, 8) }));
  const clauses = text.split(",").map((clause) => /^([ugoa]*)([-+=])([rwxXt]*)$/.exec(clause));
  if (clauses.includes(null)) throw new UsageError(`chmod : mode '${text}' does not match the expected pattern.`);
  return changeAll(session, call, (item) => {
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

export function chown(session: Session, call: Call): Promise<void> {
  const [, owner, group] = /^([\w./@-]+)?(?::([\w./@-]+)?)?$/.exec(call.operands[0]!) ?? [];
  if (!owner && !group)
    throw new UsageError(`'${call.operands[0]}' does not match expected pattern for [owner][:group].`);
  return changeAll(session, call, () => ({ owner, group }));
}

export function chgrp(session: Session, call: Call): Promise<void> {
  const group = call.operands[0]!;
  if (!/^[\w./@-]+$/.test(group)) throw new UsageError(`'${group}' does not match expected pattern for group`);
  return changeAll(session, call, () => ({ group }));
}

export async function setrep(session: Session, { operands: [text, ...paths] }: Call): Promise<void> {
  if (!/^[1-9]\d{0,3}$/.test(text!)) throw new UsageError("replication must be >= 1");
  await session.eachBelow(await session.matchAll(paths), async (item) => {
    if (item.isFolder) return;
    await change(item, { replication: Number(text) });
    await session.print(`Replication ${text} set: ${item.shown}`);
  });
}
