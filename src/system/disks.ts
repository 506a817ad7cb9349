import { readFileSync, statfsSync, statSync } from "node:fs";

/** The magic numbers of ext4, XFS, Btrfs, ZFS, tmpfs, overlayfs and F2FS, which only one machine can have mounted. */
const LOCAL_FILE_SYSTEM_TYPES = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630, 0xf2f52010];

/** Names the machine and the disk that a path is on. Null if the disk may be one that machines share. */
export function identifyLocalDisk(path: string): string | null {
  if (process.platform !== "linux" || !LOCAL_FILE_SYSTEM_TYPES.includes(statfsSync(path).type)) return null;
  try {
    return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${statSync(path).dev}`;
  } catch {
    return null;
  }
}
