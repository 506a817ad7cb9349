// Parses the output of squeue.

import type { PoolAllocation } from "../provider.ts";

/** The id, the state, the time limit, the time left and the reason. */
export const SQUEUE_FORMAT = "%i|%T|%l|%L|%r";

const FAILED_STATES = ["FAILED", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE"];
const EVICTED_STATES = ["PREEMPTED", "NODE_FAIL"];
const ENDED_STATES = [...FAILED_STATES, ...EVICTED_STATES, "COMPLETED", "CANCELLED", "TIMEOUT", "REVOKED"];
const QUEUED_STATES = [
  "PENDING",
  "CONFIGURING",
  "REQUEUED",
  "REQUEUE_FED",
  "REQUEUE_HOLD",
  "RESV_DEL_HOLD",
  "SPECIAL_EXIT",
];

/** Converts `[[DAYS-]HOURS:]MINUTES:SECONDS` to milliseconds. Returns null for anything else, such as UNLIMITED. */
export function parseSlurmTime(text: string): number | null {
  const match = /^(?:(?:(\d{1,4})-)?(\d{1,5}):)?(\d{1,2}):(\d\d)$/.exec(text);
  if (!match) return null;
  const [, days = 0, hours = 0, minutes, seconds] = match;
  return 1000 * (((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds));
}

export function parseSqueueOutput(listing: string): PoolAllocation[] {
  return [...listing.matchAll(/^(\d+)\|(\w+)\|(.*?)\|(.*?)\|(.*)$/gm)].map((fields) => {
    const [id = "", slurmState = "", limit = "", left = "", why = ""] = fields.slice(1);
    const state = toAllocationState(slurmState);
    const limitMs = state === "running" ? parseSlurmTime(limit) : null;
    const queuedReason = state === "queued" && why !== "None" ? why : null;
    return {
      id,
      state,
      reason: state === "ended" ? `Slurm's job ${id} ended as ${slurmState}.` : queuedReason,
      failureKind: toFailureKind(slurmState),
      // Past its limit, a job's time left is INVALID.
      time: limitMs === null ? null : { limitMs, leftMs: parseSlurmTime(left) ?? 0 },
    };
  });
}

function toFailureKind(name: string): PoolAllocation["failureKind"] {
  if (FAILED_STATES.includes(name)) return "failed";
  return EVICTED_STATES.includes(name) ? "evicted" : null;
}

/** A job in an unknown state may still hold a node, so it counts as running. */
function toAllocationState(name: string): PoolAllocation["state"] {
  if (ENDED_STATES.includes(name)) return "ended";
  if (QUEUED_STATES.includes(name)) return "queued";
  return name === "COMPLETING" || name === "STAGE_OUT" ? "ending" : "running";
}
