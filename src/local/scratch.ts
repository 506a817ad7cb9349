// Each local run has a scratch folder of its own, and holds a lock on it. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname, tmpdir } from "node:os";
import { basename, join } from "node:path";
import { crc32 } from "node:zlib";
import { withoutSecrets, type Accesses } from "../model/access.ts";
import { HowdahError, systemCode } from "../model/errors.ts";
import { isRemote, rootOf } from "../model/locations.ts";
import { fileStore } from "../storage/file-store.ts";
import { removeTree } from "../storage/local-files.ts";
import { Stores } from "../storage/stores.ts";
import { holdPipe, stateOfPipe } from "../system/folder-lock.ts";

const TMPFS = 0x01021994;
/** A folder with no lock is still being set up, unless it is older than this. */
const SETUP_MS = 60_000;
/** How long a dead run's note waits for a run that can reach the store of its claim. */
const KEEP_CLAIMS_MS = 30 * 86_400_000;

interface RunNote {
  version: 1;
  /** A claim on S3 or HDFS says where its store is, and keeps no secret. */
  claims: { output: string; nonce: string; stores?: Accesses }[];
}

/** A pipe locks only on its own machine, so the name says whose folder it is. */
const namePrefix = () => `howdah-${process.getuid!()}-${crc32(hostname()).toString(36)}-`;

/** Spills belong on a disk, and on many systems /tmp is memory. */
function defaultRoot(): string {
  const root = tmpdir();
  const isMemory = root === "/tmp" && !process.env.TMPDIR && fs.statfsSync(root).type === TMPFS;
  return isMemory && fs.existsSync("/var/tmp") ? "/var/tmp" : root;
}

export class Scratch {
  /** For the worker. */
  readonly workDirectory: string;
  readonly #folder: string;
  readonly #lock: number;
  readonly #pointer: string | null;
  readonly #note: RunNote = { version: 1, claims: [] };

  /** Also clears what dead runs left. */
  static async create(chosenRoot: string | undefined, stores: Accesses = {}): Promise<Scratch> {
    const root = chosenRoot ?? defaultRoot();
    for (const place of new Set([root, defaultRoot()])) await sweep(place, stores);
    try {
      fs.mkdirSync(root, { recursive: true });
      return new Scratch(fs.mkdtempSync(join(fs.realpathSync(root), namePrefix())));
    } catch (error) {
      if (error instanceof HowdahError || systemCode(error) === "ENOSPC") throw error;
      throw unusable(root, systemCode(error) ?? "an error");
    }
  }

  private constructor(folder: string) {
    this.#folder = folder;
    this.workDirectory = join(folder, "work");
    try {
      fs.mkdirSync(this.workDirectory);
      this.#lock = holdPipe(this.lockPath);
    } catch (error) {
      removeTree(folder);
      throw error;
    }
    this.#pointer = leavePointer(folder);
  }

  /** It is held for as long as the run lives. */
  get lockPath(): string {
    return join(this.#folder, "lock");
  }

  /** So that the next run can release the claim, if this one is killed. */
  noteClaim(claim: RunNote["claims"][number]): void {
    this.#note.claims.push(withoutSecrets(claim));
    fs.writeFileSync(join(this.#folder, "run.new"), JSON.stringify(this.#note));
    fs.renameSync(join(this.#folder, "run.new"), join(this.#folder, "run.json"));
  }

  remove(): void {
    try {
      removeRunFolder(this.#folder);
      if (this.#pointer) fs.rmSync(this.#pointer, { force: true });
    } finally {
      fs.closeSync(this.#lock);
    }
  }
}

/** A link from the default place lets any later run find a folder that was put elsewhere. */
function leavePointer(folder: string): string | null {
  const pointer = join(defaultRoot(), basename(folder));
  try {
    fs.symlinkSync(folder, pointer);
    return pointer;
  } catch {
    return null; // The folder is in the default place itself, or that place cannot be written.
  }
}

/** Best effort: what cannot be cleared now is tried again by the next run, and never stops this one. */
async function sweep(root: string, stores: Accesses): Promise<void> {
  const prefix = namePrefix();
  const names = attempt(() => fs.readdirSync(root));
  for (const name of names?.filter((entry) => entry.startsWith(prefix)) ?? []) {
    await clearIfDead(join(root, name), stores).catch(() => {});
  }
}

async function clearIfDead(path: string, stores: Accesses): Promise<void> {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (stats?.uid !== process.getuid!()) return;
  if (stats.isSymbolicLink()) {
    const folder = fs.readlinkSync(path);
    if (basename(folder) === basename(path) && fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
      await clearIfDead(folder, stores);
    }
    if (!fs.existsSync(folder)) fs.unlinkSync(path);
    return;
  }
  if (!stats.isDirectory() || isHeld(path, stats)) return;
  const note = attempt(() => JSON.parse(fs.readFileSync(join(path, "run.json"), "utf8")) as RunNote);
  if (note && note.version !== 1) return; // A later release's, which knows how to clear it.
  removeTree(join(path, "work"));
  for (const claim of note?.claims ?? []) {
    if (!isRemote(claim.output)) await fileStore.claim(claim.output, claim.nonce).discard();
    else if (
      !(await discardRemote(claim, stores)) &&
      Date.now() - fs.lstatSync(join(path, "run.json")).mtimeMs < KEEP_CLAIMS_MS
    )
      return;
  }
  removeRunFolder(path);
}

/** Only a run that has credentials for the same store can do it. */
async function discardRemote(
  { output, nonce, stores: then }: RunNote["claims"][number],
  now: Accesses,
): Promise<boolean> {
  const root = rootOf(output);
  const placeOf = (stores: Accesses = {}) => JSON.stringify(withoutSecrets({ stores }).stores[root]);
  if (placeOf(then) !== placeOf(now)) return false;
  const stores = await new Stores().add({ [root]: now[root]! }, { retryMs: 2000 });
  await stores
    .at(output)
    .claim(output, nonce)
    .discard()
    .finally(() => stores.close());
  return true;
}

function isHeld(folder: string, stats: fs.Stats): boolean {
  const state = stateOfPipe(join(folder, "lock"));
  return state === "absent" ? Date.now() - stats.mtimeMs < SETUP_MS : state === "held";
}

/** The bulk goes first, so that the lock still speaks for a folder whose removal is cut short. */
function removeRunFolder(folder: string): void {
  removeTree(join(folder, "work"));
  removeTree(folder);
}

function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function unusable(root: string, reason: string): HowdahError {
  return new HowdahError("SYSTEM", `${root} cannot be used for scratch files (${reason}).`, {
    remedy: "Choose a writable folder on a local disk with --scratch DIR.",
  });
}
