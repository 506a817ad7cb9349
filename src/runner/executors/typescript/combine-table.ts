// In-mapper combining: a hash table that combines a map's values by key before they are sorted. The table uses open
// addressing with linear probing, in an array of 32-bit words. A `Map` is three times slower because of cache misses.
// Here a short key and a numeric value both sit in the slot, so a hit touches one cache line.
//
//     word    0      1             2 to 5                                          6 and 7
//     slot    hash │ key length │ 16 bytes of key, or the key's index in the arena │ f64 value
//
// The length is 0 in an empty slot. A negative length means that the value is not a number, and the f64 is then an
// index into `#objects`. Keys are in their encoded form, padded with zeros to whole words. A slot is named by the index
// of its first word, and the probe for a key starts at `(hash >>> 6) & mask`.
//
// Pairs first wait in a short queue. Their slots are then all read in one loop, which acts as a prefetch: the processor
// overlaps the cache misses, instead of taking them one after another.
//
//     queued  hash │ key length │ key

import type { EncodeBuffer } from "../../../values/serialization/encode-buffer.ts";
import { KeyEncoder, STRING_KEY_TAG } from "../../../values/serialization/sortable-keys.ts";
import { copyForShuffle } from "../../../values/deep-copy.ts";
import { KiB, MiB } from "../../../model/limits.ts";

const SLOT_WORDS = 8;
const INLINE_WORDS = 4;
const INITIAL_SLOTS = 2 ** 12;
const MAX_SLOTS = 2 ** 20;
const MAX_LOAD = 0.7;
/** The arena holds the keys that are too long for a slot, one after another. */
const ARENA_WORDS = (48 * MiB) / 4;
const QUEUED_PAIRS = 64;
/** A key that is longer than this bypasses the table, and is not combined. */
const MAX_KEY_WORDS = (16 * KiB) / 4;
/** The longest string key for the fast path in `add`. */
const MAX_PACKED_CHARACTERS = 64;

const mixHash = (hash: number, word: number) => Math.imul(hash ^ (hash >>> 15) ^ word, 0x9e3779b1);
const wordsFor = (bytes: number) => (bytes + 3) >> 2;

/**
 * The emptied buffers of the last table. A runner's maps need similar sizes, and fresh memory costs a page fault for
 * each 4 KiB.
 */
let reusableBuffers: { slots: Int32Array; arena: Int32Array } | null = null;

/**
 * Receives a pair whose encoded key is at the start of the record buffer. `lossyKey` is as for `ValueEncoder.encode`.
 */
type PairConsumer = (keyBytes: number, value: unknown, lossyKey: unknown) => void;

export class CombineTable {
  readonly #combine: (a: unknown, b: unknown) => unknown;
  /** The caller's buffer, in which keys are encoded on their way in and placed on their way out. */
  readonly #recordBuffer: EncodeBuffer;
  readonly #encoder: KeyEncoder;
  /** The record buffer, viewed as words. */
  readonly #recordWords: Int32Array;
  readonly #consumePair: PairConsumer;
  readonly #queue = new Int32Array(2 * MAX_KEY_WORDS + 4);
  readonly #queuedValues: unknown[] = Array.from({ length: QUEUED_PAIRS }, () => null);
  #queuedPairs = 0;
  #queuedWords = 0;
  readonly #arena: Int32Array;
  #arenaUsed = 0;
  #slots: Int32Array;
  /** The memory of `#slots`, viewed as doubles. The value of the slot at word `slot` has the index `slot / 2 + 3`. */
  #values: Float64Array;
  #objects: unknown[] = [];
  /** The first original of each lossy key (see `KeyEncoder.isLossy`), by the index of its value in `#objects`. */
  readonly #lossyKeys = new Map<number, unknown>();
  /** The original key of the pair that is being inserted, if that key is lossy. */
  #lossyKey: unknown;
  #keyCount = 0;
  /** An error that lost the rest of the queue. The job's `map` may catch it, so `flush` throws it again. */
  #failure: { error: unknown } | undefined;

  /**
   * `consumePair` receives each combined pair when the table is flushed, which also happens whenever the table is full.
   */
  constructor(combine: (a: unknown, b: unknown) => unknown, recordBuffer: EncodeBuffer, consumePair: PairConsumer) {
    const { buffer, byteOffset, length } = recordBuffer.bytes;
    this.#combine = combine;
    this.#recordBuffer = recordBuffer;
    this.#encoder = new KeyEncoder(recordBuffer);
    this.#recordWords = new Int32Array(buffer, byteOffset, length / 4);
    this.#consumePair = consumePair;
    this.#slots = reusableBuffers?.slots ?? new Int32Array(INITIAL_SLOTS * SLOT_WORDS);
    this.#arena = reusableBuffers?.arena ?? new Int32Array(ARENA_WORDS);
    this.#values = new Float64Array(this.#slots.buffer);
    reusableBuffers = null;
  }

  /** Whether the table holds values other than numbers, whose size it cannot know. */
  get hasObjects(): boolean {
    return this.#objects.length > 0;
  }

  add(key: unknown, emitted: unknown): void {
    // The job may emit an object again or change it, and its combiner may change or keep either argument.
    const value = typeof emitted === "number" ? emitted : copyForShuffle(emitted);
    const queue = this.#queue;
    const start = this.#queuedWords + 2;
    // The fast path, for ASCII strings: packs the same bytes as the encoder would, and hashes them on the way.
    if (typeof key === "string" && key.length <= MAX_PACKED_CHARACTERS) {
      let word = STRING_KEY_TAG;
      let hash = 0;
      let allCodes = 0;
      for (let at = 1; at <= key.length; at++) {
        const code = key.charCodeAt(at - 1);
        if ((at & 3) === 0) {
          queue[start + (at >> 2) - 1] = word;
          hash = mixHash(hash, word);
          word = 0;
        }
        allCodes |= code;
        word |= code << (at << 3); // A shift counts modulo 32.
      }
      queue[start + (key.length >> 2)] = word;
      if (allCodes < 0x80) return this.#enqueue(mixHash(hash, word), key.length + 1, value);
    }
    this.#encodeAndAdd(key, value);
  }

  #encodeAndAdd(key: unknown, value: unknown): void {
    const length = this.#encoder.encode(key);
    const lossyKey = this.#encoder.isLossy ? copyForShuffle(key) : undefined;
    if (length > 4 * MAX_KEY_WORDS) return this.#consumePair(length, value, lossyKey);
    const start = this.#queuedWords + 2;
    let hash = 0;
    for (let at = length; (at & 3) !== 0; at++) this.#recordBuffer.bytes[at] = 0;
    for (let at = 0; 4 * at < length; at++) {
      this.#queue[start + at] = this.#recordWords[at]!;
      hash = mixHash(hash, this.#recordWords[at]!);
    }
    if (lossyKey === undefined) return this.#enqueue(hash, length, value);
    // The queue has no place for a lossy key, so the pair is inserted at once, after the pairs that are queued.
    this.#flushQueue();
    this.#lossyKey = lossyKey;
    try {
      this.#put(hash, length, start, value);
    } catch (error) {
      throw this.#recordFailure(error);
    } finally {
      this.#lossyKey = undefined;
    }
  }

  /** Passes every pair to the consumer, and empties the table. */
  flush(): void {
    if (this.#failure) throw this.#failure.error;
    this.#flushQueue();
    this.#flushSlots();
  }

  /** Flushes the table, and leaves its buffers for the next table. */
  close(): void {
    this.flush();
    reusableBuffers = { slots: this.#slots, arena: this.#arena };
  }

  #enqueue(hash: number, length: number, value: unknown): void {
    const at = this.#queuedWords;
    this.#queue[at] = hash;
    this.#queue[at + 1] = length;
    this.#queuedWords = at + 2 + wordsFor(length);
    this.#queuedValues[this.#queuedPairs] = value;
    this.#queuedPairs++;
    // Only numbers wait, because an object may be large. The queue must also keep room for a key of the largest size.
    const mayWait = typeof value === "number" && this.#queuedWords <= MAX_KEY_WORDS;
    if (this.#queuedPairs === QUEUED_PAIRS || !mayWait) this.#flushQueue();
  }

  #flushQueue(): void {
    const queue = this.#queue;
    const end = this.#queuedWords;
    this.#queuedPairs = 0;
    this.#queuedWords = 0;
    // The result is stored, or the compiler would remove the reads.
    queue[queue.length - 1] = this.#prefetchSlots(end);
    try {
      for (let at = 0, pair = 0; at < end; at += 2 + wordsFor(queue[at + 1]!), pair++)
        this.#put(queue[at]!, queue[at + 1]!, at + 2, this.#queuedValues[pair]);
    } catch (error) {
      throw this.#recordFailure(error);
    }
  }

  #recordFailure(error: unknown): unknown {
    this.#failure ??= { error };
    return this.#failure.error;
  }

  /**
   * Reads the queued pairs' slots, and any long keys that those point to, to pull them into the cache. No branch
   * depends on a slot's content, because a misprediction would make the processor wait for the read.
   */
  #prefetchSlots(end: number): number {
    const queue = this.#queue;
    const slots = this.#slots;
    const mask = slots.length - SLOT_WORDS;
    let read = 0;
    for (let at = 0; at < end; at += 2 + wordsFor(queue[at + 1]!)) read ^= slots[(queue[at]! >>> 6) & mask]!;
    if (this.#arenaUsed === 0) return read;
    for (let at = 0; at < end; at += 2 + wordsFor(queue[at + 1]!)) {
      if (queue[at + 1]! <= 4 * INLINE_WORDS) continue;
      // The slot may hold an inline key or nothing, so the remainder keeps the index inside the arena.
      const start = (slots[((queue[at]! >>> 6) & mask) + 2]! >>> 0) % (ARENA_WORDS - MAX_KEY_WORDS);
      read ^= this.#arena[start]! ^ this.#arena[start + (queue[at + 1]! >> 2)]!;
    }
    return read;
  }

  /** Combines a pair with its key's slot, or inserts it. `key` is the index in the queue of the key's first word. */
  #put(hash: number, length: number, key: number, value: unknown): void {
    const slots = this.#slots;
    const mask = slots.length - SLOT_WORDS;
    for (let slot = (hash >>> 6) & mask; ; slot = (slot + SLOT_WORDS) & mask) {
      const stored = slots[slot + 1]!;
      if (stored === 0) return this.#insert(slot, hash, length, key, value);
      if (slots[slot] !== hash || (stored !== length && stored !== -length) || !this.#slotHasKey(slot, length, key))
        continue;
      const at = (slot >> 1) + 3;
      const earlier = this.#values[at]!;
      if (stored < 0) {
        this.#objects[earlier] = this.#combine(this.#objects[earlier], value);
        return;
      }
      const combined = this.#combine(earlier, value);
      if (typeof combined === "number") this.#values[at] = combined;
      else this.#storeObject(slot, length, combined);
      return;
    }
  }

  #slotHasKey(slot: number, length: number, key: number): boolean {
    const isInline = length <= 4 * INLINE_WORDS;
    const keyWords = isInline ? this.#slots : this.#arena;
    const start = isInline ? slot + 2 : this.#slots[slot + 2]!;
    for (let at = 0; at << 2 < length; at++) if (keyWords[start + at] !== this.#queue[key + at]) return false;
    return true;
  }

  #insert(slot: number, hash: number, length: number, key: number, value: unknown): void {
    const slots = this.#slots;
    const words = wordsFor(length);
    if (words <= INLINE_WORDS) {
      for (let at = 0; at < words; at++) slots[slot + 2 + at] = this.#queue[key + at]!;
    } else {
      const start = this.#arenaUsed;
      for (let at = 0; at < words; at++) this.#arena[start + at] = this.#queue[key + at]!;
      slots[slot + 2] = start;
      this.#arenaUsed += words;
    }
    slots[slot] = hash;
    slots[slot + 1] = length;
    const lossyKey = this.#lossyKey;
    if (lossyKey !== undefined) this.#lossyKeys.set(this.#objects.length, lossyKey);
    if (typeof value === "number" && lossyKey === undefined) this.#values[(slot >> 1) + 3] = value;
    else this.#storeObject(slot, length, value);
    this.#keyCount++;
    // The flush depends on fixed limits, not on the size of a reused table, so that every attempt gives the same
    // output.
    if (this.#keyCount > MAX_SLOTS * MAX_LOAD || this.#arenaUsed > ARENA_WORDS - MAX_KEY_WORDS) this.#flushSlots();
    else if (this.#keyCount * SLOT_WORDS > slots.length * MAX_LOAD) this.#grow();
  }

  #storeObject(slot: number, length: number, value: unknown): void {
    this.#slots[slot + 1] = -length;
    this.#values[(slot >> 1) + 3] = this.#objects.length;
    this.#objects.push(value);
  }

  #flushSlots(): void {
    const slots = this.#slots;
    for (let slot = 0; slot < slots.length; slot += SLOT_WORDS) {
      const length = Math.abs(slots[slot + 1]!);
      if (length === 0) continue;
      const keyWords = length <= 4 * INLINE_WORDS ? slots : this.#arena;
      const start = keyWords === slots ? slot + 2 : slots[slot + 2]!;
      for (let at = 0; 4 * at < length; at++) this.#recordWords[at] = keyWords[start + at]!;
      const value = this.#values[(slot >> 1) + 3]!;
      if (slots[slot + 1]! > 0) this.#consumePair(length, value, undefined);
      else this.#consumePair(length, this.#objects[value], this.#lossyKeys.get(value));
      slots[slot + 1] = 0;
    }
    this.#objects = [];
    this.#lossyKeys.clear();
    this.#arenaUsed = 0;
    this.#keyCount = 0;
  }

  #grow(): void {
    const old = this.#slots;
    const slots = new Int32Array(4 * old.length);
    const mask = slots.length - SLOT_WORDS;
    for (let from = 0; from < old.length; from += SLOT_WORDS) {
      if (old[from + 1] === 0) continue;
      let to = (old[from]! >>> 6) & mask;
      while (slots[to + 1] !== 0) to = (to + SLOT_WORDS) & mask;
      for (let at = 0; at < SLOT_WORDS; at++) slots[to + at] = old[from + at]!;
    }
    this.#slots = slots;
    this.#values = new Float64Array(slots.buffer);
  }
}
