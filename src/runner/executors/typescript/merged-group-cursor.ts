import type { GroupCursor } from "../../../sdk/runtime/invoke-job.ts";
import { decodeKey, findGroupingPrefixEnd } from "../../../values/serialization/sortable-keys.ts";
import { decodeValue, readLossyKey } from "../../../values/serialization/value-decoder.ts";
import type { Key } from "../../../values/key.ts";
import { MergeInputs } from "../../../shuffle/merge-inputs.ts";
import { BLOCK_BYTES, type Segment } from "../../../shuffle/run-file.ts";
import { BlockCursor } from "../../../records/block-cursor.ts";
import { STOP_REASON, type WasmAddress, type Wasm } from "../../../records/wasm.ts";

/**
 * Merges segments and presents the result as groups of values. The reducer pulls values in a plain loop, so the merge
 * never waits, and every segment must be on this machine. The cursor is always at the next record to be returned.
 */
export class MergedGroupCursor implements GroupCursor {
  groups = 0;
  records = 0;
  readonly #wasm: Wasm;
  readonly #groupBy: number | undefined;
  readonly #onRead: (bytes: number) => void;
  readonly #inputs: MergeInputs;
  /** The block sink into which the merge writes. Each block is overwritten by the next. */
  readonly #sink: WasmAddress;
  readonly #record = new BlockCursor();
  /** A copy of the grouping prefix of the current group's key, since that key's block may have been overwritten. */
  #groupKey: Buffer = Buffer.alloc(256);
  #groupKeyBytes = -1;
  /** Whether the cursor's record belongs to the current group. */
  #isInGroup = false;
  #hasEnded = false;
  /**
   * An error from the merge. It is thrown again later, so that a reducer which catches it cannot succeed with partial
   * input.
   */
  #failure: { error: unknown } | undefined;

  constructor(wasm: Wasm, groupBy: number | undefined, runs: number, onRead: (bytes: number) => void) {
    this.#wasm = wasm;
    this.#groupBy = groupBy;
    this.#onRead = onRead;
    this.#inputs = new MergeInputs(wasm, runs, false);
    this.#sink = wasm.kernels.newBlockSink(BLOCK_BYTES);
  }

  open(segments: Segment[]): void {
    for (const [run, segment] of segments.entries()) {
      this.#inputs.add(segment);
      this.#onRead(this.#inputs.supplyNextBlock(run));
    }
    if (segments.length === 0) this.#hasEnded = true;
    else this.#advance();
  }

  close(): void {
    this.#inputs.close();
  }

  /** Skips the rest of the current group. Returns the next group's key, or undefined at the end. */
  nextGroup(): Key | undefined {
    while (this.#isInGroup) this.#advance();
    if (this.#failure) throw this.#failure.error;
    if (this.#hasEnded) return undefined;
    const { block, keyStart, keyEnd } = this.#record;
    const length = findGroupingPrefixEnd(block, keyStart, keyEnd, this.#groupBy) - keyStart;
    if (length > this.#groupKey.length) this.#groupKey = Buffer.alloc(2 * length);
    for (let at = 0; at < length; at++) this.#groupKey[at] = block[keyStart + at]!;
    this.#groupKeyBytes = length;
    this.#isInGroup = true;
    this.groups++;
    return this.currentKey();
  }

  hasValue(): boolean {
    return this.#isInGroup;
  }

  currentKey(): Key {
    const { block, keyStart, keyEnd, valueStart } = this.#record;
    return readLossyKey(block, valueStart) ?? decodeKey(block, keyStart, keyEnd);
  }

  nextValue(): unknown {
    const { block, valueStart, valueEnd } = this.#record;
    const value = decodeValue(block, valueStart, valueEnd);
    this.#advance();
    return value;
  }

  #advance(): void {
    if (!this.#record.hasNext()) {
      this.#mergeNextBlock();
      if (this.#hasEnded) return;
    }
    const repeatsKey = this.#record.advance();
    if (!repeatsKey) this.#isInGroup = this.#isSameGroup();
    this.records++;
  }

  #isSameGroup(): boolean {
    const { block, keyStart, keyEnd } = this.#record;
    const groupKey = this.#groupKey;
    if (findGroupingPrefixEnd(block, keyStart, keyEnd, this.#groupBy) - keyStart !== this.#groupKeyBytes)
      return false;
    // Sorted neighbours tend to differ near their ends, so the comparison starts there.
    for (let at = this.#groupKeyBytes - 1; at >= 0; at--) if (groupKey[at] !== block[keyStart + at]) return false;
    return true;
  }

  #mergeNextBlock(): void {
    const { kernels } = this.#wasm;
    this.#isInGroup = false;
    try {
      for (;;) {
        // Any result but a stop reason is the index of a run that needs its next block.
        const result = kernels.writeMerged(this.#inputs.merge, this.#sink);
        if (result === STOP_REASON.done || result === STOP_REASON.sinkFull) break;
        this.#onRead(this.#inputs.supplyNextBlock(result));
      }
    } catch (error) {
      this.#failure = { error };
      throw error;
    }
    const length = kernels.takeSinkBytes(this.#sink);
    this.#record.reset(this.#wasm.view(kernels.sinkStart(this.#sink), length));
    this.#hasEnded = length === 0;
  }
}
