// Reads, formats and sets a file's attributes. Where a store does not keep an attribute, Hadoop's default stands in.

import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, statSync, utimesSync } from "node:fs";
import type { FileAttributes } from "../../storage/store.ts";
import { PathError } from "./path-error.ts";
import { MiB } from "../../model/limits.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import type { ShellPath } from "./shell-path.ts";

/** The block size that Hadoop reports for local files and for S3. */
const DEFAULT_BLOCK_BYTES = 32 * MiB;
const ownerNamesByIds = new Map<string, string[]>();

export const modeOf = ({ existingEntry, isFolder }: ShellPath): number =>
  existingEntry.mode ?? (isFolder ? 0o777 : 0o666);
export const replicationOf = ({ existingEntry, isFolder }: ShellPath): number =>
  existingEntry.replication ?? (isFolder ? 0 : 1);
export const blockBytesOf = ({ existingEntry, isFolder }: ShellPath): number =>
  existingEntry.blockBytes ?? (isFolder ? 0 : DEFAULT_BLOCK_BYTES);

export function formatPermissions(item: ShellPath): string {
  const mode = modeOf(item);
  const letters = "rwxrwxrwx".replace(/./g, (letter, index: number) => (mode & (0o400 >> index) ? letter : "-"));
  const isSticky = (mode & 0o1000) !== 0;
  if (!isSticky) return letters;
  return letters.slice(0, 8) + (mode & 1 ? "t" : "T");
}

export function resolveOwnerAndGroup({ existingEntry, isLocal, location }: ShellPath): {
  owner: string;
  group: string;
} {
  const { owner = hadoopUser(), group = hadoopUser() } = existingEntry;
  const ids = `${owner}:${group}`;
  if (isLocal && !ownerNamesByIds.has(ids)) ownerNamesByIds.set(ids, lookUpOwnerNames(location));
  const [ownerName = owner, groupName = group] = ownerNamesByIds.get(ids) ?? [];
  return { owner: ownerName, group: groupName };
}

/** Returns the names of a local file's owner and group, or nothing if `ls` fails. Node gives only their ids. */
function lookUpOwnerNames(path: string): string[] {
  try {
    const line = execFileSync("ls", ["-ldL", path], {
      env: environmentWithSystemPath(),
      encoding: "utf8",
      stdio: "pipe",
    });
    return line.split(/\s+/).slice(2, 4);
  } catch {
    return [];
  }
}

const environmentWithSystemPath = (): { PATH: string } => ({
  PATH: `/usr/bin:/bin:/usr/sbin:${process.env.PATH}`,
});

export type AttributeChanges = Partial<Omit<FileAttributes, "blockBytes">>;

/** As in Hadoop, an attribute that the store does not keep is ignored. */
export async function setPathAttributes(item: ShellPath, attributes: AttributeChanges): Promise<void> {
  if (!item.isLocal) return item.store.setAttributes?.(item.location, attributes);
  const { mode, modifiedMs, owner, group } = attributes;
  if (mode !== undefined) chmodSync(item.location, mode);
  if (modifiedMs !== undefined) utimesSync(item.location, statSync(item.location).atime, new Date(modifiedMs));
  if (owner === undefined && group === undefined) return undefined;
  // Node's own chown takes only numeric ids.
  const names = (owner ?? "") + (group ? `:${group}` : "");
  const { status, stderr, error } = spawnSync("chown", ["--", names, item.location], {
    env: environmentWithSystemPath(),
    encoding: "utf8",
  });
  if (status !== 0) throw error ?? new PathError(item, stderr.trim().replace(/^chown: /, ""));
  return undefined;
}

/** Formats a size as in `512`, `1 K` and `1.5 M`. */
export function formatHadoopSize(bytes: number, isHumanReadable: boolean): string {
  if (!isHumanReadable || bytes < 1024) return String(bytes);
  let power = Math.floor(Math.log2(bytes) / 10);
  if (bytes % 1024 ** power === 0) return `${bytes / 1024 ** power} ${"KMGTPE"[power - 1]}`;
  if ((bytes / 1024 ** power).toFixed(1) === "1024.0") power++;
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}`;
}
