import type { GroupCursor } from "../../../sdk/runtime/invoke-job.ts";
import { decodeKey, findGroupingPrefixEnd } from "../../../values/serialization/sortable-keys.ts";
import { decodeValue, readLossyKey } from "../../../values/serialization/value-decoder.ts";
import type { Key } from "../../../values/key.ts";
import { MergeInputs } from "../../../shuffle/merge-inputs.ts";
import { BLOCK_BYTES, type Segment } from "../../../shuffle/run-file.ts";

import { STOP_REASON, type WasmAddress, type Wasm } from "../../../records/wasm.ts";

/**
 * A merge of segments on this disk that is pulled, and never waits, so that a reducer can take its values in a plain
 * loop. It stands at the next record, in a block that is laid out as `kernels/blocks.ts` says.
 */
export class MergedGroupCursor implements GroupCursor {
  groups = 0;
  records = 0;
  readonly #wasm: Wasm;
  readonly #groupBy: number | undefined;
  readonly #onRead: (bytes: number) => void;
  readonly #inputs: MergeInputs;
  readonly #sink: WasmAddress;
  #block: Buffer = Buffer.alloc(0);
  #keyStart = 0;
  #keyEnd = 0;
  #valueStart = 0;
  #valueEnd = 0;
  /** The key of the group that is being read, since its block may be gone. */
  #groupKey: Buffer = Buffer.alloc(256);
  #groupKeyBytes = -1;
  #isInGroup = false;
  #hasEnded = false;
  /** A reducer may catch it, and must not get away with what it has so far. */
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

  nextGroup(): Key | undefined {
    while (this.#isInGroup) this.#advance();
    if (this.#failure) throw this.#failure.error;
    if (this.#hasEnded) return undefined;
    const [block, start] = [this.#block, this.#keyStart];
    const length = (this.#groupKeyBytes = findGroupingPrefixEnd(block, start, this.#keyEnd, this.#groupBy) - start);
    if (length > this.#groupKey.length) this.#groupKey = Buffer.alloc(2 * length);
    for (let at = 0; at < length; at++) this.#groupKey[at] = block[start + at]!;
    this.#isInGroup = true;
    this.groups++;
    return this.currentKey();
  }

  hasValue(): boolean {
    return this.#isInGroup;
  }

  currentKey(): Key {
    return readLossyKey(this.#block, this.#valueStart) ?? decodeKey(this.#block, this.#keyStart, this.#keyEnd);
  }

  nextValue(): unknown {
    const value = decodeValue(this.#block, this.#valueStart, this.#valueEnd);
    this.#advance();
    return value;
  }

  #advance(): void {
    this.#valueStart = this.#valueEnd;
    if (this.#valueStart === this.#block.length && !this.#nextBlock()) return;
    const header = this.#readVarint();
    if ((header & 1) === 0) {
      const length = this.#readVarint();
      this.#keyStart = this.#valueStart;
      this.#keyEnd = this.#valueStart += length;
      this.#isInGroup = this.#isSameGroup();
    }
    this.#valueEnd = this.#valueStart + (header >> 1);
    this.records++;
  }

  #isSameGroup(): boolean {
    const [block, group, start] = [this.#block, this.#groupKey, this.#keyStart];
    if (findGroupingPrefixEnd(block, start, this.#keyEnd, this.#groupBy) - start !== this.#groupKeyBytes)
      return false;
    // From the end, which is where sorted neighbours differ.
    for (let at = this.#groupKeyBytes - 1; at >= 0; at--) if (group[at] !== block[start + at]) return false;
    return true;
  }

  #readVarint(): number {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7)
      value |= ((byte = this.#block[this.#valueStart++]!) & 0x7f) << shift;
    return value;
  }

  #nextBlock(): boolean {
    const { kernels } = this.#wasm;
    this.#isInGroup = false;
    try {
      for (
        let run;
        (run = kernels.writeMerged(this.#inputs.merge, this.#sink)) !== STOP_REASON.done &&
        run !== STOP_REASON.sinkFull;
      )
        this.#onRead(this.#inputs.supplyNextBlock(run));
    } catch (error) {
      throw (this.#failure = { error }).error;
    }
    this.#block = this.#wasm.view(kernels.sinkStart(this.#sink), kernels.takeSinkBytes(this.#sink));
    this.#valueStart = this.#valueEnd = 0;
    this.#hasEnded = this.#block.length === 0;
    return !this.#hasEnded;
  }
}
