// A shared-path probe is a path that a worker must be able to see. It shows that a job's local paths mean the same
// files to the worker as to the submitter. A spec stores its probes in the field `landmarks`.

import { existsSync, statfsSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { isRemoteLocation } from "../../model/files/locations.ts";
import type { JobSpec, SharedPathProbe } from "../../model/spec.ts";
import { inputPatternsOf, runsInSubmitDirectory } from "../../model/spec-queries.ts";
import { globBaseOf } from "../../storage/listing/globs.ts";
import { identifyLocalDisk } from "../../system/disks.ts";

const MAX_INPUT_PROBES = 20;
/** FUSE, CIFS, SMB 2 and 9P may number one file differently on each machine. */
const UNSTABLE_INODE_FILE_SYSTEMS = [0x65735546, 0xff534d42, 0xfe534d42, 0x01021997];

export function buildSharedPathProbes(spec: JobSpec): SharedPathProbe[] {
  if (spec.kind === "pipeline") return [];
  const output = spec.output && !isRemoteLocation(spec.output.path) ? buildOutputProbes(spec.output.path) : [];
  if (runsInSubmitDirectory(spec)) return [{ path: spec.submitDirectory, inode: null }, ...output];
  const inputs = [
    ...new Set(
      inputPatternsOf(spec)
        .filter((pattern) => !isRemoteLocation(pattern))
        .slice(0, MAX_INPUT_PROBES)
        .map(globBaseOf),
    ),
  ];
  // A machine that cannot see the input is submitting from outside, and the paths are the workers' own.
  if (!inputs.every((path) => existsSync(path))) return [];
  return [...inputs.map((path) => ({ path, inode: null })), ...output];
}

/** Whether a job's output path means here what it meant to the workers. A job submitted from outside has no probes. */
export function isOutputVisibleHere(
  { path, landmarks }: { path: string; landmarks: SharedPathProbe[] },
  submitHost: string,
): boolean {
  if (isRemoteLocation(path)) return true;
  if (landmarks.length === 0) return false;
  return submitHost === hostname() || landmarks.every((probe) => !probe.disk && existsSync(probe.path));
}

/**
 * Probes the output's nearest existing parent. Otherwise a worker could write to its own /tmp, where nobody would
 * look.
 */
function buildOutputProbes(output: string): SharedPathProbe[] {
  const path = dirname(output);
  if (path === "/") return [];
  if (!existsSync(path)) return buildOutputProbes(path);
  const isComparable = process.platform === "linux" && !UNSTABLE_INODE_FILE_SYSTEMS.includes(statfsSync(path).type);
  return [
    {
      path,
      inode: isComparable ? String(statSync(path, { bigint: true }).ino) : null,
      disk: identifyLocalDisk(path) ?? undefined,
    },
  ];
}
