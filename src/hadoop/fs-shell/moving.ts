// -mv.

import { systemCode } from "../../model/errors.ts";
import { rootOf } from "../../model/locations.ts";
import { deferringSignals, throwIfInterrupted } from "./interrupts.ts";
import { PathError, type Item } from "./item.ts";
import { isLink, type Session } from "./session.ts";
import { checksumsFor, groupsOf, placeIn, refuseCopyOntoItself, splitMarkers } from "./targets.ts";
import type { Call } from "./usage.ts";

type Rename = [from: Item, to: Item];

export async function mv(session: Session, { operands }: Call): Promise<void> {
  const typed = operands.pop()!;
  const destination = await session.matchOne(typed);
  const checksums: Item[] = [];
  const named = await session.matchAll(operands, { onChecksum: (item) => checksums.push(item) });
  const targetOf = await placeIn(destination, typed, named.length, false);
  const sources = [...named, ...(await checksumsFor(destination, checksums, false))];

  async function checkedTargetOf(source: Item): Promise<Item> {
    const target = await targetOf(source);
    if (rootOf(source.location) !== rootOf(target.location))
      throw new PathError(source, "Does not match target filesystem");
    if (!isLink(source)) await refuseCopyOntoItself(source, target);
    if (target.entry) throw new PathError(target, "File exists");
    return target;
  }

  await deferringSignals(async (interrupted) => {
    const done: Rename[] = [];
    const step = async (from: Item, to: Item) => {
      await throwIfInterrupted(interrupted);
      await rename(from, to, interrupted);
      done.push([from, to]);
    };

    /** Markers wait under hidden names while the data moves, so that neither folder is marked with a part missing. */
    async function moveGroup(group: Item[]): Promise<boolean> {
      const { data, markers } = splitMarkers(group);
      const move = async (source: Item) => step(source, await checkedTargetOf(source));
      if (data.length === 0) return session.untilFailure(markers, move);

      const waiting = new Map<Item, Rename>();
      const hide = async (marker: Item) => {
        const draft = marker.draftBeside();
        const target = await checkedTargetOf(marker);
        if ([...waiting.values()].some(([, other]) => other.location === target.location))
          throw new PathError(target, "File exists");
        waiting.set(marker, [draft, target]);
        await step(marker, draft);
      };
      return (
        (await session.untilFailure(markers.toReversed(), hide)) &&
        (await session.untilFailure(data, move)) &&
        session.untilFailure(markers, (marker) => step(...waiting.get(marker)!))
      );
    }

    try {
      for (const group of groupsOf(sources)) {
        const earlier = done.length;
        if (!(await moveGroup(group))) await undo(session, done.splice(earlier));
      }
    } catch (error) {
      await undo(session, done);
      throw error;
    }
  });
}

/** Undoing stops at the first failure, so that no marker returns to a folder that still lacks a file. */
async function undo(session: Session, renames: Rename[]): Promise<void> {
  for (const [from, to] of renames.toReversed())
    if (!(await session.attempt(to.shown, () => rename(to, from)))) return;
}

/** On S3, one that fails or is interrupted is undone. Elsewhere it is one step. */
export async function rename(from: Item, to: Item, interrupted?: AbortSignal): Promise<void> {
  try {
    await (from.store.copies?.move(from.location, to.location, interrupted) ??
      from.store.rename(from.location, to.location));
  } catch (error) {
    throw systemCode(error) === "EXDEV" ? new PathError(from, "Is on another disk. Use -cp, then -rm") : error;
  }
}
