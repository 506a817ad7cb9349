// -cp, -put, -get and -moveFromLocal.

import { writeFileAtomically } from "../file-io.ts";
import { checkTargetIsFree, Copier } from "../copier.ts";
import { withDeferredSignals } from "../deferred-signals.ts";
import type { ShellPath } from "../shell-path.ts";
import { PathError } from "../path-error.ts";
import { removeMarkersFirst } from "../remove-markers-first.ts";
import type { FsShellSession } from "../session.ts";
import { selectChecksumFiles, groupAtomicSources, createTargetResolver, splitMarkers } from "../copy-targets.ts";
import type { CommandArguments } from "../command-table.ts";

interface CopyMode {
  fromLocal?: boolean;
  toLocal?: boolean;
  removesSource?: boolean;
}

type TargetResolver = (source: ShellPath) => Promise<ShellPath>;

export const createCopyCommand =
  ({ fromLocal = false, toLocal = false, removesSource = false }: CopyMode) =>
  async (session: FsShellSession, { options, operands }: CommandArguments): Promise<void> => {
    const destinationOperand = operands.length > 1 ? operands.pop()! : ".";
    const destination = await session.expandOnePath(destinationOperand, { isLocal: toLocal });
    const overwrites = options.has("f");
    if (fromLocal && !removesSource && operands.join("\0") === "-") {
      await createTargetResolver(destination, destinationOperand, 1, overwrites);
      const target = destination.isFolder ? await destination.child("-") : destination;
      checkTargetIsFree(target, overwrites);
      return writeFileAtomically(target, process.stdin);
    }

    const checksums: ShellPath[] = [];
    const named = await session.expandOperands(operands, {
      isLocal: fromLocal,
      onChecksum: (item) => checksums.push(item),
    });
    const targetOf = await createTargetResolver(destination, destinationOperand, named.length, overwrites);
    const sources = [...named, ...(await selectChecksumFiles(destination, checksums, overwrites))];
    const copyAll = async (interrupted: AbortSignal) => {
      const copier = new Copier(session, { overwrites, preserves: options.has("p"), removesSource, interrupted });
      if (removesSource) return copyThenRemoveSources(session, copier, sources, targetOf);
      for (const group of groupAtomicSources(sources)) await copier.copyGroup(group, targetOf);
    };
    // A pipe can keep a copy waiting for ever, so a signal must then end the process at once.
    const mayBlock = [...sources, destination].some(({ entry }) => entry?.kind === "other");
    await (mayBlock ? copyAll(new AbortController().signal) : withDeferredSignals(copyAll));
  };

/** No source is removed until all have been copied, so that an interrupt can be undone by removing the copies. */
async function copyThenRemoveSources(
  session: FsShellSession,
  copier: Copier,
  sources: ShellPath[],
  targetOf: TargetResolver,
): Promise<void> {
  const copied: ShellPath[] = [];
  const resolveFreeTarget = async (source: ShellPath) => {
    const target = await targetOf(source);
    if (source.isFolder && target.entry) throw new PathError(target, "File exists");
    return target;
  };
  const undo = (targets: ShellPath[]) =>
    session.forEachUntilFailure(targets.toReversed(), removeMarkersFirst, { mayBeMissing: true });

  try {
    for (const group of groupAtomicSources(sources)) {
      const earlierCount = copier.created.length;
      const { data, markers } = splitMarkers(group);
      const wasCopied = await copier.copyGroup(group, resolveFreeTarget);
      if (wasCopied) copied.push(...markers.toReversed(), ...data);
      else await undo(copier.created.splice(earlierCount));
    }
  } catch (error) {
    await undo(copier.created);
    throw error;
  }
  await session.forEachUntilFailure(copied, removeMarkersFirst);
}
