// One entry's life. Every pair of state and event is here, so a late or repeated event has a meaning too: none.
//
//     INIT ──▶ DOWNLOADING ──▶ LOCALIZED ──▶ RETIRED
//      │         │      │          │           │
//      │         │      ▼          ▼           │
//      │         │  CANCELLING ▶ DELETING ◀────┘
//      │         ▼                 │
//      │       FAILED              │
//      ▼         ▼                 │
//     GONE ◀─────┴─────────────────┘

import type { CacheEntryState } from "../model/files/cache-stats.ts";

export type EntryLifecycleState = CacheEntryState | "GONE";

export type EntryEvent =
  /** It has a place among the transfers, and room. */
  | "start"
  /** Found whole on the disk. */
  | "recover"
  /** These two are how a transfer ends, even one that was cancelled. Nothing writes after either. */
  | "finish"
  | "fail"
  /** Its last holder has left. This is the event that YARN's DOWNLOADING does not have. */
  | "abandon"
  | "evict"
  /** It is damaged, or its job has ended. Its holders keep it, and nobody else gets it. */
  | "invalidate"
  | "delete";

const _ = null;

// prettier-ignore
export const ENTRY_TRANSITIONS: Record<EntryLifecycleState, Record<EntryEvent, EntryLifecycleState | null>> = {
  INIT:        { start: "DOWNLOADING", recover: "LOCALIZED", finish: _,           fail: _,          abandon: "GONE",       evict: _,          invalidate: _,         delete: _ },
  DOWNLOADING: { start: _,             recover: _,           finish: "LOCALIZED", fail: "FAILED",   abandon: "CANCELLING", evict: _,          invalidate: _,         delete: _ },
  LOCALIZED:   { start: _,             recover: _,           finish: _,           fail: _,          abandon: _,            evict: "DELETING", invalidate: "RETIRED", delete: _ },
  FAILED:      { start: _,             recover: _,           finish: _,           fail: _,          abandon: _,            evict: _,          invalidate: _,         delete: "GONE" },
  CANCELLING:  { start: _,             recover: _,           finish: "DELETING",  fail: "DELETING", abandon: _,            evict: _,          invalidate: _,         delete: _ },
  RETIRED:     { start: _,             recover: _,           finish: _,           fail: _,          abandon: "DELETING",   evict: _,          invalidate: _,         delete: _ },
  DELETING:    { start: _,             recover: _,           finish: _,           fail: _,          abandon: _,            evict: _,          invalidate: _,         delete: "GONE" },
  GONE:        { start: _,             recover: _,           finish: _,           fail: _,          abandon: _,            evict: _,          invalidate: _,         delete: _ },
};

/** In these, a request for its key finds it. In any other, a request starts afresh. */
export const acceptsNewHolders = (state: EntryLifecycleState): boolean =>
  state === "INIT" || state === "DOWNLOADING" || state === "LOCALIZED";

/** In these, its bytes are sure to be freed without anyone's help. */
export const FREEING_STATES = ["FAILED", "CANCELLING", "DELETING"] as const;
