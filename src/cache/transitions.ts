// The life cycle of one cache entry. The table has every pair of state and event, and null means that the event is
// ignored.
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
  /** The entry has been granted a download slot and space. */
  | "start"
  /** The entry was found complete on the disk at start-up. */
  | "recover"
  /** Every transfer ends with `finish` or `fail`, even a cancelled one. Nothing writes after either event. */
  | "finish"
  | "fail"
  /** The entry's last holder has left. YARN's DOWNLOADING state lacks this event, and so leaks downloads. */
  | "abandon"
  | "evict"
  /** The entry is damaged, or its job has ended. Its holders keep it, and no other task gets it. */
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

/** Whether a request for an entry's key gets that entry. Otherwise the request starts a new one. */
export const acceptsNewHolders = (state: EntryLifecycleState): boolean =>
  state === "INIT" || state === "DOWNLOADING" || state === "LOCALIZED";

/** An entry stays in these states only while a task holds it. */
export const HELD_STATES: readonly EntryLifecycleState[] = ["INIT", "DOWNLOADING", "RETIRED"];

/** An entry in these states is sure to free its space, whatever tasks do. */
export const FREEING_STATES = ["FAILED", "CANCELLING", "DELETING"] as const;
