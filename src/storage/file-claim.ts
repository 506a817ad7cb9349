// A claim on an output folder, and the commit that publishes under it. docs/formats.md has the layout.
//
// Every rename of a commit starts or ends inside the claim, so taking the claim away disarms a stale step.
// The claim's own contents say how far a commit got, so it can be finished or undone from any point.

import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { HowdahError, systemCode, withPath } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import type { Winner } from "../model/work.ts";
import { claimRemoved, outputExists, outputHeld } from "./claim-errors.ts";
import { beginPendingOutput } from "./file-pending.ts";
import { gatherWinners, hasSize } from "./gather.ts";
import { flushToDisk, isPresent, isWithin, makeExclusively, removeIfEmpty, removeTree } from "./local-files.ts";
import { checkHoldsNoneOf, checkIsJobOutput, CLAIMS_FOLDER, SUCCESS_MARKER } from "./replaceable.ts";
import type { Claim, ClaimTerms, PendingOutput } from "./store.ts";

interface ClaimNote {
  version: 1;
  overwrite: boolean;
  /** The topmost folder that the job made, if any. */
  madeFolder: string | null;
}

const NOTE = "claim.json";
const DRAFT_PREFIX = ".howdah-claim-";

export class FileClaim implements Claim {
  readonly #output: string;
  readonly #claims: string;
  readonly #claim: string;

  constructor(output: string, nonce: string) {
    this.#output = output;
    this.#claims = join(output, CLAIMS_FOLDER);
    this.#claim = join(this.#claims, nonce);
  }

  async acquire({ overwrite, completes = false, keep }: ClaimTerms): Promise<void> {
    this.#removeDrafts();
    while (!existsSync(this.#claim)) {
      const top = this.#topmostMissing();
      if (top === null) throw this.#outputExists();
      if (top === this.#claims && completes) {
        if (!statSync(this.#output).isDirectory() || isPresent(join(this.#output, SUCCESS_MARKER)))
          throw this.#outputExists();
      } else if (top === this.#claims) {
        if (!overwrite) throw this.#outputExists();
        checkHoldsNoneOf(this.#output, keep);
        checkIsJobOutput(this.#output);
      }
      this.#tryToMake(top, { version: 1, overwrite, madeFolder: top === this.#claims ? null : top });
    }
  }

  async begin(attempt: AttemptId): Promise<PendingOutput> {
    return this.#whileHeld(() => beginPendingOutput(this.#inClaim(attempt)));
  }

  async publish(winners: Winner[], { successMarker }: { successMarker: boolean }): Promise<string[]> {
    if (!existsSync(this.#claim) && this.#wasPublished(winners, successMarker)) {
      this.#release(null);
      return [];
    }
    return this.#whileHeld(() => {
      const warnings = this.#gather(winners);
      this.#setAsideEarlierOutput();
      moveAll(this.#inClaim("publishing"), this.#output);
      flushToDisk(this.#output);
      const marker = this.#inClaim(SUCCESS_MARKER);
      if (existsSync(marker)) {
        utimesSync(marker, new Date(), new Date(Math.max(Date.now(), lstatSync(this.#output).mtimeMs + 1)));
        if (successMarker) renameSync(marker, join(this.#output, SUCCESS_MARKER));
        else unlinkSync(marker);
        flushToDisk(this.#output);
      }
      this.#release(null);
      return warnings;
    });
  }

  async discard(commit?: { winners: Winner[]; successMarker: boolean } | null): Promise<boolean> {
    const showsCommit = () => (commit ? this.#wasPublished(commit.winners, commit.successMarker) : false);
    // Taking the claim away comes first, so that a commit which still runs somewhere cannot race with its undoing.
    const taken = new FileClaim(this.#output, `${basename(this.#claim)}.aborted`);
    if (existsSync(this.#claim) && !existsSync(taken.#claim)) renameSync(this.#claim, taken.#claim);
    const held = [taken.#claim, taken.#released, this.#released].find((folder) => existsSync(folder));
    if (!held) {
      this.#removeDrafts();
      if (existsSync(this.#claims)) removeIfEmpty(this.#claims); // A commit died as it let go.
      return showsCommit();
    }
    // The marker leaves the claim last. Without it, the commit is complete and there is nothing to undo.
    const isComplete = held === this.#released || !existsSync(join(held, SUCCESS_MARKER));
    const madeFolder = readNote(held)?.madeFolder ?? null;
    if (!isComplete && held === taken.#claim) taken.#undoCommit();
    const wasPublished = isComplete && showsCommit();
    for (const claim of [taken, this]) claim.#release(wasPublished ? null : madeFolder);
    return wasPublished;
  }

  get #released(): string {
    return `${this.#claim}.released`;
  }

  get #draftName(): string {
    return `${DRAFT_PREFIX}${basename(this.#claim)}`;
  }

  #inClaim(name: string): string {
    return join(this.#claim, name);
  }

  /** The first folder on the way down to the claims that is not there. */
  #topmostMissing(): string | null {
    let top = null;
    for (let path = this.#claims; !existsSync(path); path = dirname(path)) top = path;
    if (top === null) return null;
    const isInFolder = statSync(dirname(top)).isDirectory();
    // An output that is a file is refused later, as one.
    if (isInFolder ? !isPresent(top) : top === this.#claims) return top;
    if (existsSync(top)) return this.#topmostMissing(); // Another job has just made it.
    const message = `The output ${this.#output} cannot be made: part of its path is a file.`;
    throw new HowdahError("OUTPUT_EXISTS", message, { remedy: "Choose another output folder." });
  }

  /** All from `top` down is built aside and appears at once, so a step that is killed leaves no claim that is nobody's. */
  #tryToMake(top: string, note: ClaimNote): void {
    const draft = join(dirname(top), this.#draftName);
    const claim = join(draft, relative(top, this.#claim));
    try {
      mkdirSync(claim, { recursive: true });
      writeFileSync(join(claim, NOTE), JSON.stringify(note));
      writeFileSync(join(claim, SUCCESS_MARKER), "");
      renameSync(draft, top);
    } catch (error) {
      if (isPresent(draft)) removeTree(draft);
      if (systemCode(error) === "ENOTEMPTY" || systemCode(error) === "EEXIST") return; // Another job was first.
      throw Object.assign(error as Error, { path: top });
    }
  }

  #removeDrafts(): void {
    for (let folder = this.#claims; folder !== dirname(folder);) {
      const draft = join((folder = dirname(folder)), this.#draftName);
      if (existsSync(draft)) removeTree(draft);
    }
  }

  #gather(winners: Winner[]): string[] {
    if (existsSync(this.#inClaim("gathered")) || existsSync(this.#inClaim("publishing"))) return [];
    const gathering = this.#inClaim("gathering");
    const warnings = gatherWinners(this.#claim, winners, gathering);
    const names = this.#inClaim("names.json");
    try {
      writeFileSync(names, JSON.stringify(readdirSync(gathering)));
    } catch (error) {
      throw withPath(error, names);
    }
    if (readNote(this.#claim)?.overwrite) checkIsJobOutput(this.#output); // Again: hours may have passed.
    renameSync(gathering, this.#inClaim("gathered"));
    return warnings;
  }

  #setAsideEarlierOutput(): void {
    if (existsSync(this.#inClaim("publishing"))) return;
    if (readNote(this.#claim)?.overwrite) {
      const replaced = this.#inClaim("replaced");
      makeExclusively(replaced);
      if (isPresent(join(this.#output, SUCCESS_MARKER))) move(SUCCESS_MARKER, this.#output, replaced);
      moveAll(this.#output, replaced);
    }
    renameSync(this.#inClaim("gathered"), this.#inClaim("publishing"));
  }

  #undoCommit(): void {
    const publishing = this.#inClaim("publishing");
    if (existsSync(publishing)) {
      for (const name of JSON.parse(readFileSync(this.#inClaim("names.json"), "utf8")) as string[]) {
        const wasMoved = !isPresent(join(publishing, name)) && isPresent(join(this.#output, name));
        if (wasMoved) move(name, this.#output, publishing);
      }
      renameSync(publishing, this.#inClaim("withdrawn"));
    }
    if (existsSync(this.#inClaim("replaced"))) moveAll(this.#inClaim("replaced"), this.#output);
  }

  #release(madeFolder: string | null): void {
    if (existsSync(this.#claim)) renameSync(this.#claim, this.#released);
    removeTree(this.#released);
    removeIfEmpty(this.#claims);
    if (madeFolder === null) return;
    for (let folder = this.#output; isWithin(folder, madeFolder) && removeIfEmpty(folder);)
      folder = dirname(folder);
  }

  #wasPublished(winners: Winner[], successMarker: boolean): boolean {
    const files = winners.flatMap((winner) => winner.files);
    if (successMarker) files.push({ name: SUCCESS_MARKER, size: 0 });
    const sizes = new Map(files.map(({ name, size }) => [name, size]));
    return [...sizes].every(([name, size]) => hasSize(join(this.#output, name), size));
  }

  #whileHeld<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      if (systemCode(error) !== "ENOENT" || existsSync(this.#claim)) throw error;
      throw claimRemoved(this.#output);
    }
  }

  #outputExists(): HowdahError {
    return (existsSync(this.#claims) ? outputHeld : outputExists)(this.#output);
  }
}

/** Null if the step that was writing it died. */
function readNote(claim: string): ClaimNote | null {
  const path = join(claim, NOTE);
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  return text ? (JSON.parse(text) as ClaimNote) : null;
}

/** A folder that is there already gains the files. Their empty folder stays behind, so that no undoing takes the other away. */
function move(name: string, from: string, to: string): void {
  const [source, target] = [join(from, name), join(to, name)];
  const isFolder = (path: string) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory();
  if (!isFolder(target) || !isFolder(source)) return renameSync(source, target);
  for (const child of readdirSync(source)) move(child, source, target);
}

/** The marker goes last, because it says that the rest is there. */
function moveAll(from: string, to: string): void {
  const names = readdirSync(from).filter((name) => name !== CLAIMS_FOLDER);
  for (const name of names) if (name !== SUCCESS_MARKER) move(name, from, to);
  if (names.includes(SUCCESS_MARKER)) move(SUCCESS_MARKER, from, to);
}
