// Decides what a commit does to an output folder. Every store carries out the same plan in its own way.

import { HowdahError } from "../../model/errors.ts";
import { nonceTimestampMs, type AttemptId } from "../../model/ids.ts";
import { assert } from "../../util/assert.ts";
import type { UncommittedFile, WinningAttempt } from "../../model/attempts/task-work.ts";
import { cannotCompleteError, newerOutputError, nameTakenError } from "./claim-errors.ts";
import { parentFoldersOf, type OutputInventory } from "../output-inventory.ts";
import { checkIsJobOutput } from "./overwrite-rules.ts";
import { BOOKKEEPING_NAMES, SUCCESS_MARKER } from "../output-layout.ts";
import type { ClaimOptions, CommitOptions } from "../store.ts";

export type OverwriteOptions = Pick<ClaimOptions, "overwrite" | "completes" | "earlierJobs" | "firstSubmittedMs">;
/** A file of a winning attempt. `fileIndex` is its position among that attempt's files. */
export type WinningFile = UncommittedFile & { attempt: AttemptId; fileIndex: number };

export interface CommitPlan {
  /**
   * `add` keeps the output's existing files, and `replace` removes them. `withhold` leaves the output as it is, and
   * keeps the new files hidden for a rerun to complete.
   */
  action: "add" | "replace" | "withhold";
  /** This job's files, without any that an earlier job of the same array has also written. */
  files: WinningFile[];
  /** The files of the jobs that this one reruns. */
  earlierFiles: UncommittedFile[];
  areEarlierFilesWithheld: boolean;
}

/** Throws unless a job with these options may write to the output. Returns whether the job replaces existing files. */
export function checkOutputIsWritable(
  output: string,
  inventory: OutputInventory,
  claimOptions: OverwriteOptions,
): boolean {
  if (claimOptions.completes) checkCanComplete(output, inventory, claimOptions.earlierJobs);
  const replaces = claimOptions.completes ? Boolean(inventory.unfinished?.isWithheld) : claimOptions.overwrite;
  if (replaces) checkIsJobOutput(output, inventory);
  if (claimOptions.overwrite && isNewerThan(claimOptions.firstSubmittedMs, inventory))
    throw newerOutputError(output);
  return replaces;
}

export function planCommit(
  output: string,
  inventory: OutputInventory,
  claimOptions: OverwriteOptions,
  winners: WinningAttempt[],
  { successMarker, isWhole = true }: CommitOptions,
): CommitPlan {
  assert(isWhole || !successMarker, "only a complete output gets a success marker");

  const replaces = checkOutputIsWritable(output, inventory, claimOptions);
  const earlier = claimOptions.completes ? inventory.unfinished : null;
  const earlierFiles = earlier?.files ?? [];
  const files = deduplicateFiles(winners, earlierFiles);
  const plan = { files, earlierFiles, areEarlierFilesWithheld: Boolean(earlier?.isWithheld) };
  if (replaces) {
    assert(claimOptions.overwrite || claimOptions.completes, "only an overwrite or a rerun replaces an output");
    // A job that has failed must never damage a complete output.
    const mustWithhold = !isWhole && mayBeComplete(inventory);
    return { ...plan, action: mustWithhold ? "withhold" : "replace" };
  }
  const names = new Set(inventory.files.map(({ name }) => name));
  const folders = new Set(inventory.files.flatMap(({ name }) => parentFoldersOf(name)));
  for (const { name } of files) {
    const taken = folders.has(name) ? name : [...parentFoldersOf(name), name].find((each) => names.has(each));
    if (taken !== undefined) throw nameTakenError(output, taken);
  }
  return { ...plan, action: "add" };
}

/**
 * Returns the folders to remove with an earlier output if they are then empty, innermost first. A user's empty folder
 * stays, unless a new file needs its name.
 */
export function foldersToRemove({ files, folders }: OutputInventory, newNames: string[]): string[] {
  const emptied = new Set(files.flatMap(({ name }) => parentFoldersOf(name)));
  const needed = new Set(newNames);
  const conflictsWithNewFile = (folder: string) =>
    [...parentFoldersOf(folder), folder].some((name) => needed.has(name));
  return folders.filter((folder) => emptied.has(folder) || conflictsWithNewFile(folder)).toReversed();
}

const hasSuccessMarker = ({ files }: OutputInventory) => files.some(({ name }) => name === SUCCESS_MARKER);

/** Whether the output may be complete. A job can be told to write no `_SUCCESS`, so only a record rules that out. */
function mayBeComplete(inventory: OutputInventory): boolean {
  return hasSuccessMarker(inventory) || (inventory.files.length > 0 && inventory.unfinished?.isWithheld !== false);
}

function isNewerThan(timeMs: number | undefined, inventory: OutputInventory): boolean {
  return (
    timeMs !== undefined &&
    inventory.owner !== null &&
    nonceTimestampMs(inventory.owner) > timeMs &&
    mayBeComplete(inventory)
  );
}

function checkCanComplete(output: string, inventory: OutputInventory, earlierJobs: string[] | undefined): void {
  const { owner, files, unfinished } = inventory;
  const makeError = (reason: string) => cannotCompleteError(output, reason);
  const isOurs = owner !== null && owner === earlierJobs?.[0];
  if (!unfinished?.isWithheld && (hasSuccessMarker(inventory) || inventory.isComplete))
    throw makeError(isOurs ? "it is complete already" : "another job has written it since");
  // Release 0.1.0 kept no record, so its files cannot be checked one by one.
  if (!earlierJobs?.length) {
    if (owner !== null || unfinished) throw makeError("another job has written it since");
    if (earlierJobs && files.length === 0) throw makeError("the earlier job's files have been removed");
    return;
  }
  if (!unfinished && (owner === null || isOurs))
    throw makeError("the earlier job's files, or their record, have been removed");
  if (!unfinished || unfinished.jobs[0] !== earlierJobs[0]) throw makeError("another job has written it since");
  if (unfinished.jobs.join() !== earlierJobs.join()) throw makeError("another rerun has added to it since");
  if (unfinished.lostFile !== null)
    throw makeError(`the earlier job's file ${unfinished.lostFile} has been removed or changed`);
}

/**
 * Chooses one file for each name. Two tasks may use the same name only for equal contents, and never for a part file
 * such as `part-00000` or `part-r-00000.gz`, because dropping one of two part files would lose records.
 */
function deduplicateFiles(winners: WinningAttempt[], earlierFiles: UncommittedFile[]): WinningFile[] {
  const byName = new Map<string, UncommittedFile & Partial<WinningFile>>(
    earlierFiles.map((file) => [file.name, file]),
  );
  const chosen: WinningFile[] = [];
  for (const { attempt, files } of winners) {
    for (const [fileIndex, file] of files.entries()) {
      const other = byName.get(file.name);
      if (isReservedName(file.name) || (other && /(^|\/)part-([mr]-)?\d{5,}[^/]*$/.test(file.name)))
        throw fileNameConflictError(`A task wrote a file named ${file.name}, a name that the job itself uses.`);
      if (other && !haveSameContent(file, other)) {
        const first = other.attempt ?? "a task of the earlier job";
        throw fileNameConflictError(`Two tasks wrote different contents to ${file.name}: ${first} and ${attempt}.`);
      }
      if (other) continue;
      const winning = { ...file, attempt, fileIndex };
      byName.set(file.name, winning);
      chosen.push(winning);
    }
  }
  const conflictingName = [...byName.keys()].flatMap(parentFoldersOf).find((folder) => byName.has(folder));
  if (conflictingName !== undefined)
    throw fileNameConflictError(`One task wrote a file named ${conflictingName}, and another a folder.`);
  return chosen;
}

function isReservedName(name: string): boolean {
  const topName = name.split("/", 1)[0]!;
  return topName === SUCCESS_MARKER || BOOKKEEPING_NAMES.includes(topName);
}

function haveSameContent(a: UncommittedFile, b: UncommittedFile): boolean {
  return a.size === b.size && (a.size === 0 || (a.checksum !== undefined && a.checksum === b.checksum));
}

function fileNameConflictError(message: string): HowdahError {
  return new HowdahError("OUTPUT_DAMAGED", message, {
    remedy:
      "Give each task's files names of their own, for example with $HOWDAH_TASK_INDEX or $mapreduce_task_id in them.",
  });
}
