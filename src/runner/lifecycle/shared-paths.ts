// On a cluster, a path means the same to the submitter and to a worker only if they share the disk behind it.

import { existsSync, opendirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { HowdahError, systemCode } from "../../model/errors.ts";
import { isRemote } from "../../model/locations.ts";
import { outputPathOf, type Landmark } from "../../model/spec.ts";
import { CLAIMS_FOLDER } from "../../storage/replaceable.ts";
import { privateDiskOf } from "../../system/disks.ts";
import type { AttemptContext } from "../context.ts";

const REMEDY =
  "Keep a job's data on a file system that the workers mount at the same path, such as NFS, or on S3 or HDFS.";

export function checkLandmarks({ spec, cluster }: AttemptContext): void {
  const missing = cluster && spec.landmarks.find((landmark) => !isInSight(landmark));
  if (!missing) return;
  const message = `The worker ${cluster.worker} does not share the path ${missing.path} with the machine that submitted the job.`;
  throw new HowdahError("PATH_NOT_SHARED", message, { remedy: REMEDY });
}

/** For an attempt that must write under the job's claim. It has written nothing if this fails. */
export function checkClaimInSight({ job, spec, cluster }: AttemptContext): void {
  const output = outputPathOf(spec)!;
  const claim = join(output, CLAIMS_FOLDER, job.nonce);
  if (!cluster || isRemote(output) || isInSight({ path: claim, inode: null })) return;
  const message = `The worker ${cluster.worker} does not share the path ${output}: it cannot see the job's claim there.`;
  throw new HowdahError("PATH_NOT_SHARED", message, {
    remedy: `${REMEDY} If they do, the folder was removed while the job ran.`,
  });
}

function isInSight({ path, inode, disk }: Landmark): boolean {
  if (!existsSync(path)) refresh(dirname(path));
  try {
    const { ino } = statSync(path, { bigint: true });
    // Every ext4 disk's top folder has one number, and so has every folder of two machines made from one image.
    return (inode ?? String(ino)) === String(ino) && (disk === undefined || (privateDiskOf(path) ?? disk) === disk);
  } catch (error) {
    if (systemCode(error) === "ENOENT" || systemCode(error) === "ENOTDIR") return false;
    throw error;
  }
}

/** An NFS client remembers for a while that a name was missing, unless its folder is opened. */
function refresh(folder: string): void {
  if (!existsSync(folder)) refresh(dirname(folder));
  try {
    opendirSync(folder).closeSync();
  } catch {
    // The caller's own look says what is wrong.
  }
}
