// -mv.

import { systemErrorCode } from "../../../model/errors.ts";
import { storeRootOf } from "../../../model/files/locations.ts";
import { assertDefined } from "../../../util/assert.ts";
import { withDeferredSignals, throwIfInterrupted } from "../deferred-signals.ts";
import type { ShellPath } from "../shell-path.ts";
import { PathError } from "../path-error.ts";
import type { FsShellSession } from "../session.ts";
import {
  selectChecksumFiles,
  groupAtomicSources,
  createTargetResolver,
  checkNotCopyOntoItself,
  splitMarkers,
} from "../copy-targets.ts";
import type { CommandArguments } from "../command-table.ts";

type Rename = [from: ShellPath, to: ShellPath];

export async function mv(session: FsShellSession, { operands }: CommandArguments): Promise<void> {
  const destinationOperand = operands.pop()!;
  const destination = await session.expandOnePath(destinationOperand);
  const checksums: ShellPath[] = [];
  const named = await session.expandOperands(operands, { onChecksum: (item) => checksums.push(item) });
  const targetOf = await createTargetResolver(destination, destinationOperand, named.length, false);
  const sources = [...named, ...(await selectChecksumFiles(destination, checksums, false))];

  async function resolveCheckedTarget(source: ShellPath): Promise<ShellPath> {
    const target = await targetOf(source);
    if (storeRootOf(source.location) !== storeRootOf(target.location))
      throw new PathError(source, "Does not match target filesystem");
    if (!source.isSymlink) await checkNotCopyOntoItself(source, target);
    if (target.entry) throw new PathError(target, "File exists");
    return target;
  }

  await withDeferredSignals(async (interrupted) => {
    const completedRenames: Rename[] = [];
    const renameAndRecord = async (from: ShellPath, to: ShellPath) => {
      await throwIfInterrupted(interrupted);
      await renamePath(from, to, interrupted);
      completedRenames.push([from, to]);
    };

    /** Moves a group. Its markers have hidden names while the data moves, so that no partial folder looks complete. */
    async function moveGroup(group: ShellPath[]): Promise<boolean> {
      const { data, markers } = splitMarkers(group);
      const move = async (source: ShellPath) => renameAndRecord(source, await resolveCheckedTarget(source));
      if (data.length === 0) return session.forEachUntilFailure(markers, move);

      const hiddenMarkers = new Map<ShellPath, Rename>();
      const hide = async (marker: ShellPath) => {
        const temporary = marker.temporarySibling();
        const target = await resolveCheckedTarget(marker);
        if ([...hiddenMarkers.values()].some(([, other]) => other.location === target.location))
          throw new PathError(target, "File exists");
        hiddenMarkers.set(marker, [temporary, target]);
        await renameAndRecord(marker, temporary);
      };
      const reveal = (marker: ShellPath) =>
        renameAndRecord(
          ...assertDefined(hiddenMarkers.get(marker), "every marker was hidden before the data moved"),
        );
      const areMarkersHidden = await session.forEachUntilFailure(markers.toReversed(), hide);
      if (!areMarkersHidden) return false;
      const isDataMoved = await session.forEachUntilFailure(data, move);
      if (!isDataMoved) return false;
      return session.forEachUntilFailure(markers, reveal);
    }

    try {
      for (const group of groupAtomicSources(sources)) {
        const earlierCount = completedRenames.length;
        const wasMoved = await moveGroup(group);
        if (!wasMoved) await undoRenames(session, completedRenames.splice(earlierCount));
      }
    } catch (error) {
      await undoRenames(session, completedRenames);
      throw error;
    }
  });
}

/** Undoing stops at the first failure, so that no marker returns to a folder that still lacks a file. */
async function undoRenames(session: FsShellSession, renames: Rename[]): Promise<void> {
  for (const [from, to] of renames.toReversed())
    if (!(await session.runReportingErrors(to.displayPath, () => renamePath(to, from)))) return;
}

/** On S3, a rename that fails or is interrupted is undone. On other stores, a rename is atomic. */
export async function renamePath(from: ShellPath, to: ShellPath, interrupted?: AbortSignal): Promise<void> {
  try {
    const { store } = from;
    if (store.objectCopier) await store.objectCopier.move(from.location, to.location, interrupted);
    else await store.rename(from.location, to.location);
  } catch (error) {
    throw systemErrorCode(error) === "EXDEV" ? new PathError(from, "Is on another disk. Use -cp, then -rm") : error;
  }
}
