import { decodeKey, findGroupingPrefixEnd } from "../../../values/serialization/sortable-keys.ts";
import { readLossyKey } from "../../../values/serialization/value-decoder.ts";
import { inspectValue } from "../../../values/plain-objects.ts";
import type { UntypedJobDefinition } from "../../../sdk/job.ts";
import type { PlanLayout } from "../../../model/attempts/task-work.ts";

/**
 * Returns a function that gives the partition of the record at the start of `bytes`, from the length of its encoded
 * key. The job's own `partition` comes first, then range partitioning if the plan has boundaries, and otherwise a hash.
 */
export function createPartitioner(
  { partition, groupBy }: UntypedJobDefinition,
  { reduces, boundaries }: PlanLayout,
  bytes: Buffer,
): (keyBytes: number) => number {
  if (partition) {
    return (keyBytes) => {
      const key = readLossyKey(bytes, keyBytes) ?? decodeKey(bytes, 0, keyBytes);
      const chosen = partition(key, reduces);
      if (Number.isInteger(chosen) && chosen >= 0 && chosen < reduces) return chosen;
      throw new RangeError(
        `partition gave ${inspectValue(chosen)} for the key ${inspectValue(key)}, and there are reducers 0 to ${reduces - 1}`,
      );
    };
  }
  if (reduces === 1) return () => 0;
  if (!boundaries)
    return (keyBytes) => hashKey(bytes, findGroupingPrefixEnd(bytes, 0, keyBytes, groupBy)) % reduces;

  // A boundary is the key of a whole group, so it sorts before every key of that group, and never within one.
  const boundaryKeys = boundaries.map((boundary) => Buffer.from(boundary, "base64"));
  return (keyBytes) => {
    // A binary search for the first boundary above the key.
    let low = 0;
    let high = boundaryKeys.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (isBelow(bytes, keyBytes, boundaryKeys[middle]!)) high = middle;
      else low = middle + 1;
    }
    return low;
  };
}

/**
 * FNV-1a, with a final mixing step because encoded numbers differ in only a few bits. This hash decides which part file
 * a key is in, so it must never change.
 */
function hashKey(bytes: Buffer, length: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < length; at++) hash = Math.imul(hash ^ bytes[at]!, 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return (hash ^ (hash >>> 13)) & 0x3fffffff;
}

function isBelow(bytes: Buffer, length: number, other: Buffer): boolean {
  const shorter = Math.min(length, other.length);
  for (let at = 0; at < shorter; at++) if (bytes[at] !== other[at]) return bytes[at]! < other[at]!;
  return length < other.length;
}
