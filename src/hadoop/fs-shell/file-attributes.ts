// What listings say of a file, where its store has no such thing or gives it in another form.

import { execFileSync } from "node:child_process";
import { MiB } from "../../model/limits.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import type { ShellPath } from "./shell-path.ts";

/** What Hadoop says of local files and S3. */
const DEFAULT_BLOCK_BYTES = 32 * MiB;
const ownerNamesByIds = new Map<string, string[]>();

export const modeOf = ({ entry, isFolder }: ShellPath): number => entry!.mode ?? (isFolder ? 0o777 : 0o666);
export const replicationOf = ({ entry, isFolder }: ShellPath): number => entry!.replication ?? Number(!isFolder);
export const blockBytesOf = ({ entry, isFolder }: ShellPath): number =>
  entry!.blockBytes ?? (isFolder ? 0 : DEFAULT_BLOCK_BYTES);

export function formatPermissions(item: ShellPath): string {
  const mode = modeOf(item);
  const letters = "rwxrwxrwx".replace(/./g, (letter, index: number) => (mode & (0o400 >> index) ? letter : "-"));
  return mode & 0o1000 ? letters.slice(0, 8) + (mode & 1 ? "t" : "T") : letters;
}

export function resolveOwnerAndGroup({ entry, isLocal, location }: ShellPath): { owner: string; group: string } {
  const { owner = hadoopUser(), group = hadoopUser() } = entry!;
  const ids = `${owner}:${group}`;
  if (isLocal && !ownerNamesByIds.has(ids)) ownerNamesByIds.set(ids, lookUpOwnerNames(location));
  const [ownerName = owner, groupName = group] = ownerNamesByIds.get(ids) ?? [];
  return { owner: ownerName, group: groupName };
}

/** Node has no way to name another user or a group. `ls` knows every source of names, on every system. */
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

export const environmentWithSystemPath = (): { PATH: string } => ({
  PATH: `/usr/bin:/bin:/usr/sbin:${process.env.PATH}`,
});

/** As in `512`, `1 K` and `1.5 M`. */
export function formatHadoopSize(bytes: number, isHumanReadable: boolean): string {
  if (!isHumanReadable || bytes < 1024) return String(bytes);
  let power = Math.floor(Math.log2(bytes) / 10);
  if (bytes % 1024 ** power === 0) return `${bytes / 1024 ** power} ${"KMGTPE"[power - 1]}`;
  if ((bytes / 1024 ** power).toFixed(1) === "1024.0") power++;
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}`;
}
