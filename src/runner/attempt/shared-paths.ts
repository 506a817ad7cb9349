// Checks that a worker sees the same files as the job's submitter. On a cluster, a path names the same file on two
// machines only if they share the file system behind it.

import { existsSync, opendirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { HowdahError, systemErrorCode } from "../../model/errors.ts";
import { isRemoteLocation } from "../../model/files/locations.ts";
import type { SharedPathProbe } from "../../model/spec.ts";
import { CLAIMS_FOLDER } from "../../storage/output-layout.ts";
import { identifyLocalDisk } from "../../system/disks.ts";
import type { AttemptContext } from "./context.ts";

const SHARED_PATH_REMEDY =
  "Keep a job's data on a file system that the workers mount at the same path, such as NFS, or on S3 or HDFS.";

/** Throws unless this worker can see every path that the submitter probed. */
export function checkSharedPaths({ spec, cluster }: AttemptContext): void {
  const missing = cluster && spec.landmarks.find((probe) => !isPathVisible(probe));
  if (!missing) return;
  const message = `The worker ${cluster.worker} does not share the path ${missing.path} with the machine that submitted the job.`;
  throw new HowdahError("PATH_NOT_SHARED", message, { remedy: SHARED_PATH_REMEDY });
}

/** Throws unless this worker can see the job's claim on the folder `output`, under which attempts write. */
export function checkClaimVisible({ job, cluster }: AttemptContext, output: string): void {
  const claim = join(output, CLAIMS_FOLDER, job.nonce);
  if (!cluster || isRemoteLocation(output) || isPathVisible({ path: claim, inode: null })) return;
  const message = `The worker ${cluster.worker} does not share the path ${output}: it cannot see the job's claim there.`;
  throw new HowdahError("PATH_NOT_SHARED", message, {
    remedy: `${SHARED_PATH_REMEDY} If they do, the folder was removed while the job ran.`,
  });
}

function isPathVisible({ path, inode, disk }: SharedPathProbe): boolean {
  if (!existsSync(path)) refreshNfsCache(dirname(path));
  try {
    const { ino } = statSync(path, { bigint: true });
    if (inode !== null && inode !== String(ino)) return false;
    // An inode number is not enough: every ext4 root has the same one, as do the folders of machines made from one
    // image.
    return disk === undefined || (identifyLocalDisk(path) ?? disk) === disk;
  } catch (error) {
    if (systemErrorCode(error) === "ENOENT" || systemErrorCode(error) === "ENOTDIR") return false;
    throw error;
  }
}

/** An NFS client remembers for a while that a name was missing, unless its folder is opened. */
function refreshNfsCache(folder: string): void {
  if (!existsSync(folder)) refreshNfsCache(dirname(folder));
  try {
    opendirSync(folder).closeSync();
  } catch {
    // The caller's `stat` will report the problem.
  }
}
