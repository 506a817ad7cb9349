// A worker's own folder. docs/internals/stored-data.md has the layout.

import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { refusal } from "../../model/errors.ts";
import { hashOfSecret, newSecret } from "../../net/secrets.ts";
import { isRoot } from "../../system/accounts.ts";
import { lockFolder } from "../../system/folder-lock.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { makePassage, removeTaskTree } from "../../system/task-files.ts";
import { listProcesses } from "../../system/processes/listing.ts";
import { endProcessTrees } from "../../system/processes/trees.ts";

const EMPTIED = ["work", "logs", "cache"];

interface WorkerNote {
  version: 1;
  identity: string;
}

export interface WorkerFolder {
  root: string;
  work: string;
  logs: string;
  cache: string;
  position: string;
  clock: string;
  /** Whether another account could swap what is in it. */
  isExposed: boolean;
  identity: string;
  /** What the tags of this folder's tasks start with, whichever worker ran them. */
  tag: string;
  unlock(): void;
}

/** Clears what an earlier worker was working on, and keeps its logs and its cache. */
export async function openWorkerFolder(chosen: string): Promise<WorkerFolder> {
  mkdirSync(chosen, { recursive: true });
  const root = realpathSync(chosen);
  const notePath = join(root, "worker.json");
  const unusable = (problem: string, remedy = "Give each worker an empty --dir of its own.") =>
    refusal("FOLDER_UNUSABLE", `The folder ${root} ${problem}.`, remedy);
  // These get emptied, so they must never be somebody's own.
  const foreign = existsSync(notePath) ? undefined : readdirSync(root).find((name) => EMPTIED.includes(name));
  if (foreign) throw unusable(`is not a worker's, and already holds ${foreign}`);
  const unlock = lockFolder(join(root, "worker.lock"));
  if (!unlock) throw unusable("is in use by another worker");

  if (!existsSync(notePath))
    writePrivateFile(notePath, JSON.stringify({ version: 1, identity: newSecret() } satisfies WorkerNote));
  const note = parseNote(readFileSync(notePath, "utf8"));
  if (note?.version !== 1)
    throw unusable(
      "has a worker.json that is damaged or from a later release",
      "Upgrade Howdah, or choose another --dir.",
    );
  const work = join(root, "work");
  // An earlier worker's launcher ends its tasks, unless it was killed too.
  const tag = `${hashOfSecret(`${root} ${note.identity}`).slice(0, 16)}.`;
  await endProcessTrees({ tag }, () => listProcesses(true));
  await removeTaskTree(work);
  makePassage(work);
  const { mode, uid } = statSync(root);
  // Other accounts must pass through it. One that holds anything else is not the worker's to open up.
  const isOwn = readdirSync(root).every((name) => EMPTIED.includes(name) || /^(worker\.|lost\+found$)/.test(name));
  if (isRoot() && isOwn) chmodSync(root, mode | 0o011);
  const isExposed = uid !== process.getuid!() || (mode & 0o002) !== 0;
  return {
    root,
    work,
    logs: join(root, "logs"),
    cache: join(root, "cache"),
    position: join(root, "worker.position"),
    clock: join(root, "worker.clock"),
    isExposed,
    identity: note.identity,
    tag,
    unlock,
  };
}

function parseNote(text: string): WorkerNote | null {
  try {
    return JSON.parse(text) as WorkerNote;
  } catch {
    return null;
  }
}
