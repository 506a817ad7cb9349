// A claim on an output in S3 or HDFS, and the commit that publishes under it. docs/formats.md has the layout.
//
// Whatever a commit publishes is a pending file first, the marker too. An abort withdraws the permit and then all that
// is pending, and whoever adds a pending file looks for the permit afterwards. So a stale step has nothing to publish.

import { randomUUID } from "node:crypto";
import { mapAtOnce } from "../../model/deferred.ts";
import { hasCode } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { childOf, parentOf, pathIn, rootOf } from "../../model/locations.ts";
import type { PendingFile, Winner } from "../../model/work.ts";
import { claimRemoved, fileDamaged, outputExists, outputHeld } from "../claim-errors.ts";
import { contentOf } from "../content.ts";
import { chooseFiles } from "../gather.ts";
import { checkAreJobFiles, CLAIMS_FOLDER, notReplaceable, SUCCESS_MARKER } from "../replaceable.ts";
import type { Claim, ClaimTerms, PendingOutput, Spool, Store } from "../store.ts";
import { entriesBelow } from "../tree.ts";
import { REQUESTS_AT_ONCE, type ClaimPlaces, type PendingFiles } from "./pending-files.ts";
import { spooledOutput } from "./spool.ts";

interface LockNote {
  version: 1;
  nonce: string;
  overwrite: boolean;
}

/** Written once the files are checked, and before the output is touched. */
interface CommitNote {
  version: 1;
  files: PendingFile[];
  marker: PendingFile | null;
  /** An earlier output. */
  replaced: { files: string[]; folders: string[] };
}

export class RemoteClaim implements Claim {
  readonly #store: Store;
  readonly #at: ClaimPlaces & { lock: string; commit: string };
  readonly #files: PendingFiles;

  constructor(store: Store, output: string, nonce: string, filesAt: (places: ClaimPlaces) => PendingFiles) {
    const claims = childOf(output, CLAIMS_FOLDER);
    const own = childOf(claims, nonce);
    const pending = childOf(own, "pending");
    const notes = {
      lock: childOf(claims, "claim.json"),
      commit: childOf(own, "commit.json"),
      permit: childOf(pending, "permit"),
    };
    this.#store = store;
    this.#at = { output, nonce, claims, own, pending, ...notes };
    this.#files = filesAt(this.#at);
  }

  async acquire(terms: ClaimTerms): Promise<void> {
    const { output, nonce, lock, permit } = this.#at;
    // A job that cannot have the output writes nothing there. But only a look under the lock is sure.
    await this.#checkIsFree(terms);
    await this.#files.writeNote(permit, "", true);
    try {
      await this.#files.lock(
        lock,
        JSON.stringify({ version: 1, nonce, overwrite: terms.overwrite } satisfies LockNote),
      );
      if (!(await this.#ownLock())) throw outputHeld(output);
      await this.#checkIsFree(terms);
    } catch (error) {
      if (hasCode(error, "OUTPUT_EXISTS", "OUTPUT_PROTECTED")) await this.#release();
      throw error;
    }
  }

  async begin(attempt: AttemptId, spool: Spool): Promise<PendingOutput> {
    return spooledOutput(spool, (name, number, content) => this.#files.send(`${attempt}.${number}`, name, content));
  }

  async publish(winners: Winner[], { successMarker }: { successMarker: boolean }): Promise<string[]> {
    const { files, warnings } = chooseFiles(winners);
    if (await this.#store.stat(this.#at.permit)) {
      const note = (await this.#read<CommitNote>(this.#at.commit)) ?? (await this.#prepare(files, successMarker));
      await this.#carryOut(note);
    } else if (!(await this.#shows(files, successMarker))) throw claimRemoved(this.#at.output);
    const tickets = new Set(files.map(({ ticket }) => ticket));
    const published = new Set(winners.flatMap((winner) => labelsOf(winner, tickets)));
    await this.#release((label) => published.has(label));
    return warnings;
  }

  async discard(commit?: { winners: Winner[]; successMarker: boolean } | null): Promise<boolean> {
    const { output, claims, own, commit: notePath } = this.#at;
    const hasTrace = (await this.#store.stat(own)) !== null || (await this.#ownLock()) !== null;
    const begun = hasTrace ? await this.#read<CommitNote>(notePath) : null;
    // What it has replaced cannot be put back, so the way to a whole output is forward.
    if (begun && begun.replaced.files.length > 0 && (await this.#store.stat(this.#at.permit)))
      await this.#carryOut(begun).catch(
        (error: unknown) => hasCode(error, "OUTPUT_DAMAGED") || Promise.reject(error),
      );
    if (hasTrace) await this.#files.withdraw();
    const note = hasTrace ? await this.#read<CommitNote>(notePath) : null;
    if (note?.replaced.files.length === 0 && !(await this.#arePublished(note.marker ? [note.marker] : note.files)))
      await this.#undo(note);
    const wasPublished = commit
      ? await this.#shows(chooseFiles(commit.winners).files, commit.successMarker)
      : false;
    if (hasTrace) await this.#release();
    // An abort that died may have left nothing but empty folders. Their job's own is gone, so they hold nobody's work.
    if (!hasTrace && (await this.#store.stat(claims)))
      await this.#files.removeIfEmpty(claims).then(() => this.#files.removeIfEmpty(output));
    if (hasTrace && !wasPublished) await this.#files.removeIfEmpty(output);
    return wasPublished;
  }

  async #checkIsFree({ overwrite, completes = false, keep }: ClaimTerms): Promise<void> {
    const { output, nonce, claims, lock } = this.#at;
    const entry = await this.#store.stat(output);
    if (!entry) return;
    if (entry.kind !== "folder")
      throw overwrite ? notReplaceable(output, "it is not a folder") : outputExists(output);
    const names = (await this.#store.list(output)).map(({ name }) => name);
    if (names.includes(CLAIMS_FOLDER)) {
      // Hadoop's own jobs number their folders there.
      const isHadoops = (await this.#store.list(claims)).some(({ name }) => /^\d+$/.test(name));
      if (isHadoops || ((await this.#read<LockNote>(lock))?.nonce ?? nonce) !== nonce) throw outputHeld(output);
      if (names.length === 1) return;
    }
    if (completes ? names.includes(SUCCESS_MARKER) : !overwrite) throw outputExists(output);
    if (completes) return;
    const input = keep.find((path) => `${plainOf(path)}/`.startsWith(`${plainOf(output)}/`));
    if (input !== undefined) throw notReplaceable(output, `it holds the job's input ${input}`);
    await this.#earlierOutput();
  }

  /** Throws unless it is a job's. */
  async #earlierOutput(): Promise<CommitNote["replaced"]> {
    const [files, folders]: [{ name: string; modifiedMs: number }[], string[]] = [[], []];
    for await (const { name, entry } of entriesBelow(
      this.#store,
      this.#at.output,
      (each) => each === CLAIMS_FOLDER,
    )) {
      if (entry.kind === "folder") folders.push(name);
      else files.push({ name, modifiedMs: entry.modifiedMs });
    }
    checkAreJobFiles(this.#at.output, files);
    return { files: files.map(({ name }) => name), folders };
  }

  async #prepare(files: PendingFile[], successMarker: boolean): Promise<CommitNote> {
    const { output, commit } = this.#at;
    const lock = await this.#ownLock();
    if (!lock) throw claimRemoved(output);
    await mapAtOnce(files, REQUESTS_AT_ONCE, async (file) => {
      if (!(await this.#files.isWhole(file))) throw fileDamaged(childOf(output, file.name), file.size);
    });
    const replaced = lock.overwrite ? await this.#earlierOutput() : { files: [], folders: [] };
    const ticket =
      successMarker && (await this.#files.send(`marker.${randomUUID()}`, SUCCESS_MARKER, contentOf("")));
    const marker = ticket === false ? null : { name: SUCCESS_MARKER, size: 0, ticket };
    const note: CommitNote = { version: 1, files, marker, replaced };
    await this.#files.writeNote(commit, JSON.stringify(note));
    if (await this.#store.stat(this.#at.permit)) return note;
    await this.#store.remove(commit);
    throw claimRemoved(output);
  }

  async #carryOut({ files, marker, replaced }: CommitNote): Promise<void> {
    const { output, permit } = this.#at;
    if (marker && (await this.#files.isPublished(marker))) return;
    const publish = async (file: PendingFile) => {
      if ((await this.#files.publish(file)) || (await this.#files.isPublished(file))) return;
      throw (await this.#store.stat(permit))
        ? fileDamaged(childOf(output, file.name), file.size)
        : claimRemoved(output);
    };
    const names = new Set([...files.map(({ name }) => name), SUCCESS_MARKER]);
    if (replaced.files.includes(SUCCESS_MARKER)) await this.#files.retire(SUCCESS_MARKER);
    await mapAtOnce(
      replaced.files.filter((name) => !names.has(name)),
      REQUESTS_AT_ONCE,
      (name) => this.#files.retire(name),
    );
    for (const name of replaced.folders.toReversed()) await this.#files.removeIfEmpty(childOf(output, name));
    await mapAtOnce(files, REQUESTS_AT_ONCE, publish);
    if (marker) await publish(marker);
    if (marker && !(await this.#files.isPublished(marker))) throw fileDamaged(childOf(output, SUCCESS_MARKER), 0);
  }

  async #undo({ files }: CommitNote): Promise<void> {
    const { output } = this.#at;
    await mapAtOnce(files, REQUESTS_AT_ONCE, async (file) => {
      if (await this.#files.isPublished(file)) await this.#store.remove(childOf(output, file.name));
    });
    const folders = new Set<string>();
    for (const { name } of files)
      for (let path = parentOf(childOf(output, name)); path !== output; path = parentOf(path)) folders.add(path);
    for (const folder of [...folders].toSorted().toReversed()) await this.#files.removeIfEmpty(folder);
  }

  /** The job's own folder goes last, since it is by that that a later step knows there is something left to do. */
  async #release(isPublished?: (label: string) => boolean): Promise<void> {
    const { claims, own, lock } = this.#at;
    await this.#files.withdraw(isPublished);
    if (await this.#ownLock()) await this.#store.remove(lock);
    await this.#store.remove(own);
    await this.#files.removeIfEmpty(claims);
  }

  #shows(files: PendingFile[], successMarker: boolean): Promise<boolean> {
    return this.#arePublished(successMarker ? [{ name: SUCCESS_MARKER, size: 0 }, ...files] : files);
  }

  async #arePublished(files: PendingFile[]): Promise<boolean> {
    let areAll = true;
    await mapAtOnce(files, REQUESTS_AT_ONCE, async (file) => {
      if (areAll && !(await this.#files.isPublished(file))) areAll = false;
    });
    return areAll;
  }

  async #ownLock(): Promise<LockNote | null> {
    const note = await this.#read<LockNote>(this.#at.lock);
    return note?.nonce === this.#at.nonce ? note : null;
  }

  /** On HDFS, a step that died as it wrote a note may have left part of one. */
  async #read<Note>(path: string): Promise<Note | null> {
    const text = await this.#files.readNote(path);
    try {
      return JSON.parse(text ?? "null") as Note | null;
    } catch {
      return null;
    }
  }
}

/** Of a winner's files, those that were not passed over for another's of the same name. */
function labelsOf({ attempt, files }: Winner, chosen: ReadonlySet<string | undefined>): string[] {
  return files.flatMap(({ ticket }, number) => (chosen.has(ticket) ? `${attempt}.${number}` : []));
}

/** One store has several spellings, and a name service's NameNodes have their own. */
const plainOf = (location: string) =>
  (location.startsWith("s3") ? rootOf(location).replace("s3a:", "s3:") : rootOf(location) && "hdfs:") +
  pathIn(location);
