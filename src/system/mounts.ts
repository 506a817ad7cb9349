import { existsSync, readFileSync, realpathSync } from "node:fs";
import { isWithin } from "../util/paths.ts";

const NETWORK_FILE_SYSTEM_TYPES =
  /^(nfs\d?|cifs|smb(3|fs)|lustre|gpfs|ceph|beegfs|afs|panfs|wekafs|(fuse\.)?(glusterfs|sshfs|ceph-fuse|s3fs|gcsfuse|rclone|juicefs|mountpoint-s3|blobfuse2?|mfs|davfs))$/;

/** The type of the network file system that holds a path, if one does. Without /proc, none is found. */
export function detectNetworkFileSystem(path: string, table = readMountTable()): string | null {
  const real = realpathSync(path);
  let found = { mountPoint: "", type: "" };
  for (const line of table.split("\n")) {
    const [, escaped = "", type = ""] = line.split(" ");
    // The table writes a space or a tab in a path as an octal escape, such as `\040`.
    const mountPoint = escaped.replace(/\\([0-7]{3})/g, (_, octal: string) =>
      String.fromCharCode(parseInt(octal, 8)),
    );
    // Of two mounts on one mount point, the later hides the earlier.
    if (mountPoint && isWithin(real, mountPoint) && mountPoint.length >= found.mountPoint.length)
      found = { mountPoint, type };
  }
  return NETWORK_FILE_SYSTEM_TYPES.test(found.type) ? found.type : null;
}

function readMountTable(): string {
  return existsSync("/proc/self/mounts") ? readFileSync("/proc/self/mounts", "utf8") : "";
}
