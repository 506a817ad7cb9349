// A worker's own folder. docs/internals/stored-data.md has the layout.

import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { howdahError } from "../../model/errors.ts";
import { hashSecret, generateSecret } from "../../net/secrets.ts";
import { isRoot } from "../../system/accounts.ts";
import { lockFolder } from "../../system/folder-lock.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { makeTraverseOnlyFolder, removeTaskTree } from "../../system/task-files.ts";
import { createTaskDriver } from "../../system/drivers/create-driver.ts";

const MANAGED_SUBFOLDERS = ["work", "logs", "cache"];

interface WorkerIdentityFile {
  version: 1;
  identity: string;
}

export interface WorkerFolder {
  root: string;
  work: string;
  logs: string;
  cache: string;
  positionPath: string;
  retentionClockPath: string;
  /** Whether another account could replace what is in the folder. */
  isWritableByOthers: boolean;
  identity: string;
  /** The prefix of the process tags of this folder's tasks, whichever worker process ran them. */
  tag: string;
  unlock(): void;
}

/** Locks the worker's folder. Clears what an earlier worker was working on, and keeps its logs and its cache. */
export async function openWorkerFolder(directory: string): Promise<WorkerFolder> {
  mkdirSync(directory, { recursive: true });
  const root = realpathSync(directory);
  const identityPath = join(root, "worker.json");
  const unusableFolderError = (problem: string, remedy = "Give each worker an empty --dir of its own.") =>
    howdahError("FOLDER_UNUSABLE", `The folder ${root} ${problem}.`, remedy);
  // The worker empties its subfolders, so it must never take over somebody else's.
  const foreign = existsSync(identityPath)
    ? undefined
    : readdirSync(root).find((name) => MANAGED_SUBFOLDERS.includes(name));
  if (foreign) throw unusableFolderError(`is not a worker's, and already holds ${foreign}`);
  const unlock = lockFolder(join(root, "worker.lock"));
  if (!unlock) throw unusableFolderError("is in use by another worker");

  if (!existsSync(identityPath))
    writePrivateFile(
      identityPath,
      JSON.stringify({ version: 1, identity: generateSecret() } satisfies WorkerIdentityFile),
    );
  const identityFile = parseIdentityFile(readFileSync(identityPath, "utf8"));
  if (identityFile?.version !== 1)
    throw unusableFolderError(
      "has a worker.json that is damaged or from a later release",
      "Upgrade Howdah, or choose another --dir.",
    );
  const work = join(root, "work");
  // Kills the tasks of an earlier worker. Its launcher normally does that, but may have been killed with the worker.
  const tag = `${hashSecret(`${root} ${identityFile.identity}`).slice(0, 16)}.`;
  await createTaskDriver().kill({ tag, marks: [], mayPredateCaller: true });
  await removeTaskTree(work);
  makeTraverseOnlyFolder(work);
  const { mode, uid } = statSync(root);
  // Other accounts must be able to traverse the folder. The worker opens it up only if it holds nobody else's files.
  const isOwn = readdirSync(root).every(
    (name) => MANAGED_SUBFOLDERS.includes(name) || /^(worker\.|lost\+found$)/.test(name),
  );
  if (isRoot() && isOwn) chmodSync(root, mode | 0o011);
  const isWritableByOthers = uid !== process.getuid!() || (mode & 0o002) !== 0;
  return {
    root,
    work,
    logs: join(root, "logs"),
    cache: join(root, "cache"),
    positionPath: join(root, "worker.position"),
    retentionClockPath: join(root, "worker.clock"),
    isWritableByOthers,
    identity: identityFile.identity,
    tag,
    unlock,
  };
}

function parseIdentityFile(text: string): WorkerIdentityFile | null {
  try {
    return JSON.parse(text) as WorkerIdentityFile;
  } catch {
    return null;
  }
}
