// -rm and -rmdir.

import { rmdir as removeEmptyFolder } from "node:fs/promises";
import { badOptionError } from "../../../model/errors.ts";
import { RECORD_FOLDER } from "../../../storage/output-layout.ts";
import { isWithin } from "../../../util/paths.ts";
import { quoteExcerpt } from "../../../util/text.ts";
import type { CommandArguments } from "../command-table.ts";
import { splitMarkers } from "../copy-targets.ts";
import { NO_SUCH_FILE, PathError } from "../path-error.ts";
import { removeMarkersFirst } from "../remove-markers-first.ts";
import type { FsShellSession } from "../session.ts";
import type { ShellPath } from "../shell-path.ts";
import { moveToTrash, resolveTrashIntervalMinutes, trashFolderOf } from "./trash.ts";

const SAFE_DELETE_LIMIT_PROPERTY = "hadoop.shell.safely.delete.limit.num.files";

export async function rm(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  const checksums: ShellPath[] = [];
  const onChecksum = (item: ShellPath) => checksums.push(item);
  const { data, markers } = splitMarkers(
    await session.expandOperands(operands, { mayMatchNothing: options.has("f"), onChecksum }),
  );
  for (const item of [...markers.toReversed(), ...data]) {
    await session.runReportingErrors(item.displayPath, async () => {
      if (!item.entry && !item.isSymlink) {
        if (options.has("f")) return;
        throw new PathError(item, NO_SUCH_FILE);
      }
      if (item.isFolder && !options.has("r") && !options.has("R")) throw new PathError(item, "Is a directory");
      if (item.path === "/") throw new PathError(item, "Is the root, which is never removed");
      const trash = trashFolderOf(session, item);
      const usesTrash = !options.has("skipTrash") && (await resolveTrashIntervalMinutes(session, item.store)) > 0;
      if (usesTrash && !isWithin(item.location, trash)) return moveToTrash(item, trash);
      if (options.has("safely") && !(await confirmDelete(session, item)))
        return session.reportError("Delete aborted at user request.");
      await removeMarkersFirst(item);
      await session.print(`Deleted ${item.displayPath}`);
    });
  }
  // The matched checksum files include an output record. If it stayed, files put there later would look like a user's
  // additions to a job's output.
  if (session.errorCount === 0) await session.forEachPath(checksums, (item) => item.store.remove(item.location));
}

/** Implements `-safely`. Above the limit on files, only a yes on stdin lets the removal continue. */
async function confirmDelete(session: FsShellSession, item: ShellPath): Promise<boolean> {
  const text = session.properties.getString(SAFE_DELETE_LIMIT_PROPERTY)?.trim() || "100";
  if (!/^\d+$/.test(text))
    throw badOptionError(
      `${SAFE_DELETE_LIMIT_PROPERTY} is ${quoteExcerpt(text)}.`,
      "It must be a number of files.",
    );
  let files = 0;
  await session.forEachRecursively(item.isSymlink ? [] : [item], ({ isFolder }) => {
    if (!isFolder) files++;
  });
  if (Number(text) === 0 || files <= Number(text)) return true;
  process.stderr.write(`Proceed deleting ${files} files? (Y or N) `);
  return /^y(es)?$/i.test((await session.readLine()).trim());
}

export async function rmdir(session: FsShellSession, { options, operands }: CommandArguments): Promise<void> {
  await session.forEachPath(await session.expandOperands(operands), async (item) => {
    if (!item.isFolder) throw new PathError(item, "Is not a directory");
    const children = await item.allChildren();
    const isChecksumFile = ({ isChecksum, isFolder, name }: ShellPath) =>
      isChecksum && (!isFolder || name === RECORD_FOLDER);
    const isEmpty = item.path !== "/" && children.every(isChecksumFile);
    if (!isEmpty) {
      if (options.has("-ignore-fail-on-non-empty")) return;
      throw new PathError(item, "Directory is not empty");
    }
    for (const checksumFile of children) await item.store.remove(checksumFile.location);
    // Unlike `store.remove`, `removeEmptyFolder` fails if a file has appeared meanwhile.
    if (item.isLocal) await removeEmptyFolder(item.location);
    else await item.store.remove(item.location);
  });
}
