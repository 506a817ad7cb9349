// -cp, -put, -get and -moveFromLocal.

import { writeFile } from "./bytes.ts";
import { checkFree, Copier } from "./copier.ts";
import { deferringSignals } from "./interrupts.ts";
import { PathError, type Item } from "./item.ts";
import { removeMarkersFirst } from "./removing.ts";
import type { Session } from "./session.ts";
import { checksumsFor, groupsOf, placeIn, splitMarkers } from "./targets.ts";
import type { Call } from "./usage.ts";

interface Way {
  fromLocal?: boolean;
  toLocal?: boolean;
  removesSource?: boolean;
}

type TargetOf = (source: Item) => Promise<Item>;

export const copy =
  ({ fromLocal = false, toLocal = false, removesSource = false }: Way) =>
  async (session: Session, { options, operands }: Call): Promise<void> => {
    const typed = operands.length > 1 ? operands.pop()! : ".";
    const destination = await session.matchOne(typed, { isLocal: toLocal });
    const overwrites = options.has("f");
    if (fromLocal && !removesSource && operands.join("\0") === "-") {
      await placeIn(destination, typed, 1, overwrites);
      const target = destination.isFolder ? await destination.child("-") : destination;
      checkFree(target, overwrites);
      return writeFile(target, process.stdin);
    }

    const checksums: Item[] = [];
    const named = await session.matchAll(operands, {
      isLocal: fromLocal,
      onChecksum: (item) => checksums.push(item),
    });
    const targetOf = await placeIn(destination, typed, named.length, overwrites);
    const sources = [...named, ...(await checksumsFor(destination, checksums, overwrites))];
    const copyAll = async (interrupted: AbortSignal) => {
      const copier = new Copier(session, { overwrites, preserves: options.has("p"), removesSource, interrupted });
      if (removesSource) return moveAll(session, copier, sources, targetOf);
      for (const group of groupsOf(sources)) await copier.copyGroup(group, targetOf);
    };
    // A pipe can keep a copy waiting for ever, so a signal must then end the process at once.
    const mayWait = [...sources, destination].some(({ entry }) => entry?.kind === "other");
    await (mayWait ? copyAll(new AbortController().signal) : deferringSignals(copyAll));
  };

/** No source is removed until all have been copied, so that an interrupt can be undone by removing the copies. */
async function moveAll(session: Session, copier: Copier, sources: Item[], targetOf: TargetOf): Promise<void> {
  const copied: Item[] = [];
  const freeTargetOf = async (source: Item) => {
    const target = await targetOf(source);
    if (source.isFolder && target.entry) throw new PathError(target, "File exists");
    return target;
  };
  const undo = (targets: Item[]) =>
    session.untilFailure(targets.toReversed(), removeMarkersFirst, { mayBeMissing: true });

  try {
    for (const group of groupsOf(sources)) {
      const earlier = copier.created.length;
      const { data, markers } = splitMarkers(group);
      if (await copier.copyGroup(group, freeTargetOf)) copied.push(...markers.toReversed(), ...data);
      else await undo(copier.created.splice(earlier));
    }
  } catch (error) {
    await undo(copier.created);
    throw error;
  }
  await session.untilFailure(copied, removeMarkersFirst);
}
