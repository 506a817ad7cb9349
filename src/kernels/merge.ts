// A k-way merge of sorted runs with a loser tree (a tournament tree). Each inner node holds the run that lost the match
// there and the prefix of that run's key, so most matches read no record. Ties go to the earlier run, so the merge is
// stable.
//
// The host owns each run's current block (blocks.ts), and must leave it in place until the merge asks for the next.

import { BlockCursor } from "./blocks";
import { compare, isPrefixTruncated, copy, equal, PREFIX_BYTES, keyPrefixOf } from "./bytes";
import { allocate, create, maxSortKeyBytes } from "./memory";
import { StopReason, KernelSink } from "./sink";
import { putSorted } from "./sorted-output";

/** The prefix of a run that has ended. It is above every real prefix, whose low byte is at most 8. */
const EXHAUSTED = u64.MAX_VALUE;
/** The placeholder in a node that no run has reached yet. */
const NO_RUN = u32.MAX_VALUE;
const NODE_BYTES: u32 = 16;
const CURSOR_BYTES: u32 = 32;

@unmanaged
class LoserTreeNode {
  prefix: u64;
  run: u32;
}

@unmanaged
export class Merge {
  runs: u32;
  /** Whether the records carry sort keys. See `putSorted`. */
  wrapped: bool;
  /** An array with a `BlockCursor` for each run. */
  cursors: usize;
  /** An array of `LoserTreeNode`. Node 0 holds the winner. Run r plays its first match at node (runs + r) / 2. */
  nodes: usize;

  /** The key that was written last. It points into a run's block, or at `savedKey`. */
  lastKey: usize;
  lastKeyLength: u32;
  /** A buffer that keeps a copy of the last key while the host replaces that key's block. */
  savedKey: usize;
  /** How many distinct keys have been written. */
  groups: u64;
  records: u64;

  @inline cursor(run: u32): BlockCursor {
    return changetype<BlockCursor>(this.cursors + run * CURSOR_BYTES);
  }

  @inline node(index: u32): LoserTreeNode {
    return changetype<LoserTreeNode>(this.nodes + index * NODE_BYTES);
  }

  /** Replays the matches from a run's leaf to the root, after the run has moved to a new record. */
  @inline replay(run: u32, prefix: u64): void {
    for (let index = (this.runs + run) >> 1; index > 0; index >>= 1) {
      const node = this.node(index);
      const otherPrefix = node.prefix;
      const otherRun = node.run;
      let otherWins = otherPrefix < prefix;
      if (otherPrefix == prefix) otherWins = this.winsTie(otherRun, run, prefix);
      // Both outcomes are equally likely, so a branch here would be mispredicted half the time.
      node.prefix = select(prefix, otherPrefix, otherWins);
      node.run = select(run, otherRun, otherWins);
      prefix = select(otherPrefix, prefix, otherWins);
      run = select(otherRun, run, otherWins);
    }
    this.node(0).prefix = prefix;
    this.node(0).run = run;
  }

  /** Whether `run` comes before `otherRun`, when both of their keys have this prefix. */
  private winsTie(run: u32, otherRun: u32, prefix: u64): bool {
    if (run == NO_RUN || otherRun == NO_RUN) return run == NO_RUN;
    if (!isPrefixTruncated(prefix)) return run < otherRun;
    const a = this.cursor(run);
    const b = this.cursor(otherRun);
    const order = compare(
      a.key + PREFIX_BYTES,
      a.keyLength - PREFIX_BYTES,
      b.key + PREFIX_BYTES,
      b.keyLength - PREFIX_BYTES,
    );
    return order < 0 || (order == 0 && run < otherRun);
  }
}

/** The host must call `supplyBlock` for every run, in order, before it calls `writeMerged`. */
export function newMerge(runs: u32, wrapped: bool): Merge {
  const merge = create<Merge>();
  merge.runs = runs;
  merge.wrapped = wrapped;
  merge.cursors = allocate(runs * CURSOR_BYTES);
  merge.nodes = allocate(runs * NODE_BYTES);
  merge.savedKey = allocate(maxSortKeyBytes());
  merge.lastKeyLength = u32.MAX_VALUE;
  // A placeholder wins every match, so each run that enters pushes one out at the root.
  for (let index: u32 = 0; index < runs; index++) {
    merge.node(index).prefix = 0;
    merge.node(index).run = NO_RUN;
  }
  return merge;
}

/** Gives a run its next block. A length of 0 ends the run. */
export function supplyBlock(merge: Merge, run: u32, block: usize, length: u32): void {
  let prefix = EXHAUSTED;
  if (length > 0) {
    const cursor = merge.cursor(run);
    cursor.next = block;
    cursor.end = block + length;
    cursor.advance();
    prefix = keyPrefixOf(cursor.key, cursor.keyLength);
  }
  merge.replay(run, prefix);
}

/** Writes merged records to a sink. Returns a `StopReason`, or the index of a run that needs its next block. */
export function writeMerged(merge: Merge, sink: KernelSink): i32 {
  const winner = merge.node(0);
  while (winner.prefix != EXHAUSTED) {
    const run = winner.run;
    const cursor = merge.cursor(run);
    const key = cursor.key;
    const keyLength = cursor.keyLength;
    let repeated = equal(merge.lastKey, merge.lastKeyLength, key, keyLength);
    // A run that repeats its key would win again, so it keeps its turn without a match.
    do {
      if (!putSorted(sink, key, keyLength, cursor.value, cursor.valueLength, repeated, merge.wrapped)) {
        return StopReason.SinkFull;
      }
      merge.records++;
      merge.groups += <u64>!repeated;
      merge.lastKey = key;
      merge.lastKeyLength = keyLength;
      if (cursor.next == cursor.end) {
        copy(merge.savedKey, key, keyLength);
        merge.lastKey = merge.savedKey;
        return run;
      }
      repeated = cursor.advance();
    } while (repeated);
    merge.replay(run, keyPrefixOf(cursor.key, cursor.keyLength));
  }
  return StopReason.Done;
}

export function mergedGroups(merge: Merge): f64 {
  return <f64>merge.groups;
}

export function mergedRecords(merge: Merge): f64 {
  return <f64>merge.records;
}
