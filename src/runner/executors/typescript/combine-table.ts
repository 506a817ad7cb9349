// Combines a map's values by key before they are sorted. A `Map` would be three times slower, for its cache misses:
// here a short key and a number are both in the slot, so a hit touches one line of memory.
//
//     slot   i32 hash │ i32 key length │ 16 bytes of key, or where it is in the arena │ f64 value
//
// The length is 0 in an empty slot. It is negative if the value is no number, and is then an index into `#objects`.
//
// Pairs first wait in a short queue. Their slots are then all read in one loop, so the processor fetches them from
// memory side by side, and not one after another.
//
//     queued i32 hash │ i32 key length │ the key, filled up to whole words

import type { EncodeBuffer } from "../../../values/serialization/encode-buffer.ts";
import { KeyEncoder, STRING_KEY_TAG } from "../../../values/serialization/sortable-keys.ts";
import { copyForShuffle } from "../../../values/deep-copy.ts";
import { KiB, MiB } from "../../../model/limits.ts";

const SLOT_WORDS = 8;
const INLINE_WORDS = 4;
const INITIAL_SLOTS = 2 ** 12;
const MAX_SLOTS = 2 ** 20;
const MAX_LOAD = 0.7;
const ARENA_WORDS = (48 * MiB) / 4;
const QUEUED_PAIRS = 64;
/** Longer keys are not combined. */
const MAX_KEY_WORDS = (16 * KiB) / 4;
/** Longer strings are left to the encoder. */
const MAX_PACKED_CHARACTERS = 64;

const mixHash = (hash: number, word: number) => Math.imul(hash ^ (hash >>> 15) ^ word, 0x9e3779b1);
const wordsFor = (bytes: number) => (bytes + 3) >> 2;

/** The last table's, emptied. A runner's maps are alike, and fresh memory costs a page fault for each 4 KiB. */
let reusableBuffers: { slots: Int32Array; arena: Int32Array } | null = null;

/** Takes a pair whose key is at the start of the space. `lossyKey` is as for `ValueEncoder.encode`. */
type PairConsumer = (keyBytes: number, value: unknown, lossyKey: unknown) => void;

export class CombineTable {
  readonly #combine: (a: unknown, b: unknown) => unknown;
  readonly #space: EncodeBuffer;
  readonly #encoder: KeyEncoder;
  /** The space's bytes. */
  readonly #key: Int32Array;
  readonly #consumePair: PairConsumer;
  readonly #queue = new Int32Array(2 * MAX_KEY_WORDS + 4);
  readonly #queuedValues: unknown[] = Array.from({ length: QUEUED_PAIRS }, () => null);
  #queuedPairs = 0;
  #queuedWords = 0;
  readonly #arena: Int32Array;
  #arenaUsed = 0;
  #slots: Int32Array;
  #values: Float64Array;
  #objects: unknown[] = [];
  /** The first form of each key that its bytes do not give back, by the index of its value in `#objects`. */
  readonly #lossyKeys = new Map<number, unknown>();
  /** That of the pair which is being put in, if it has one. */
  #lossyKey: unknown;
  #keyCount = 0;
  /** The rest of the queue is lost, so a map that catches this must not get away with it. */
  #failure: { error: unknown } | undefined;

  /** `pass` gets each pair in the end. */
  constructor(combine: (a: unknown, b: unknown) => unknown, space: EncodeBuffer, consumePair: PairConsumer) {
    const { buffer, byteOffset, length } = space.bytes;
    this.#combine = combine;
    this.#space = space;
    this.#encoder = new KeyEncoder(space);
    this.#key = new Int32Array(buffer, byteOffset, length / 4);
    this.#consumePair = consumePair;
    this.#slots = reusableBuffers?.slots ?? new Int32Array(INITIAL_SLOTS * SLOT_WORDS);
    this.#arena = reusableBuffers?.arena ?? new Int32Array(ARENA_WORDS);
    this.#values = new Float64Array(this.#slots.buffer);
    reusableBuffers = null;
  }

  /** Whether it holds values whose size it cannot know. */
  get hasObjects(): boolean {
    return this.#objects.length > 0;
  }

  add(key: unknown, emitted: unknown): void {
    // The job may emit an object again or change it, and its combiner may change or keep either argument.
    const value = typeof emitted === "number" ? emitted : copyForShuffle(emitted);
    const queue = this.#queue;
    const start = this.#queuedWords + 2;
    // The same bytes as the encoder's, for plain ASCII, made four at a time and hashed on the way.
    if (typeof key === "string" && key.length <= MAX_PACKED_CHARACTERS) {
      let word = STRING_KEY_TAG;
      let hash = 0;
      let seen = 0;
      for (let at = 1; at <= key.length; at++) {
        const code = key.charCodeAt(at - 1);
        if ((at & 3) === 0) {
          hash = mixHash(hash, (queue[start + (at >> 2) - 1] = word));
          word = 0;
        }
        seen |= code;
        word |= code << (at << 3);
      }
      queue[start + (key.length >> 2)] = word;
      if (seen < 0x80) return this.#enqueue(mixHash(hash, word), key.length + 1, value);
    }
    this.#encodeAndAdd(key, value);
  }

  #encodeAndAdd(key: unknown, value: unknown): void {
    const length = this.#encoder.encode(key);
    const lossyKey = this.#encoder.isLossy ? copyForShuffle(key) : undefined;
    if (length > 4 * MAX_KEY_WORDS) return this.#consumePair(length, value, lossyKey);
    const start = this.#queuedWords + 2;
    let hash = 0;
    for (let at = length; (at & 3) !== 0; at++) this.#space.bytes[at] = 0;
    for (let at = 0; 4 * at < length; at++) {
      this.#queue[start + at] = this.#key[at]!;
      hash = mixHash(hash, this.#key[at]!);
    }
    if (lossyKey === undefined) return this.#enqueue(hash, length, value);
    // The queue has no place for a lossy key, so its pair goes in at once, after those before it.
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

  /** Passes all that it holds on. */
  flush(): void {
    if (this.#failure) throw this.#failure.error;
    this.#flushQueue();
    this.#flushSlots();
  }

  /** The same, for the last time. */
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
    // An object may be large.
    const mayWait = typeof value === "number" && this.#queuedWords <= MAX_KEY_WORDS;
    if (++this.#queuedPairs === QUEUED_PAIRS || !mayWait) this.#flushQueue();
  }

  #flushQueue(): void {
    const queue = this.#queue;
    const end = this.#queuedWords;
    this.#queuedPairs = this.#queuedWords = 0;
    queue[queue.length - 1] = this.#prefetchSlots(end); // Stored, or the compiler would drop the reads.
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

  /** No branch depends on what is read, or a wrong guess would make the processor wait for it. */
  #prefetchSlots(end: number): number {
    const queue = this.#queue;
    const slots = this.#slots;
    const mask = slots.length - SLOT_WORDS;
    let read = 0;
    for (let at = 0; at < end; at += 2 + wordsFor(queue[at + 1]!)) read ^= slots[(queue[at]! >>> 6) & mask]!;
    if (this.#arenaUsed === 0) return read;
    for (let at = 0; at < end; at += 2 + wordsFor(queue[at + 1]!)) {
      if (queue[at + 1]! <= 4 * INLINE_WORDS) continue;
      const start = (slots[((queue[at]! >>> 6) & mask) + 2]! >>> 0) % (ARENA_WORDS - MAX_KEY_WORDS);
      read ^= this.#arena[start]! ^ this.#arena[start + (queue[at + 1]! >> 2)]!;
    }
    return read;
  }

  /** `key` is where in the queue it starts. */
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
      if (stored < 0) return void (this.#objects[earlier] = this.#combine(this.#objects[earlier], value));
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
    const keyWords = words <= INLINE_WORDS ? slots : this.#arena;
    const start = keyWords === slots ? slot + 2 : (slots[slot + 2] = this.#arenaUsed);
    for (let at = 0; at < words; at++) keyWords[start + at] = this.#queue[key + at]!;
    if (keyWords !== slots) this.#arenaUsed += words;
    slots[slot] = hash;
    slots[slot + 1] = length;
    const lossyKey = this.#lossyKey;
    if (lossyKey !== undefined) this.#lossyKeys.set(this.#objects.length, lossyKey);
    if (typeof value === "number" && lossyKey === undefined) this.#values[(slot >> 1) + 3] = value;
    else this.#storeObject(slot, length, value);
    // When it is emptied depends on the pairs alone, and not on the size that it started with.
    if (++this.#keyCount > MAX_SLOTS * MAX_LOAD || this.#arenaUsed > ARENA_WORDS - MAX_KEY_WORDS)
      this.#flushSlots();
    else if (this.#keyCount * SLOT_WORDS > slots.length * MAX_LOAD) this.#grow();
  }

  #storeObject(slot: number, length: number, value: unknown): void {
    this.#slots[slot + 1] = -length;
    this.#values[(slot >> 1) + 3] = this.#objects.push(value) - 1;
  }

  #flushSlots(): void {
    const slots = this.#slots;
    for (let slot = 0; slot < slots.length; slot += SLOT_WORDS) {
      const length = Math.abs(slots[slot + 1]!);
      if (length === 0) continue;
      const keyWords = length <= 4 * INLINE_WORDS ? slots : this.#arena;
      const start = keyWords === slots ? slot + 2 : slots[slot + 2]!;
      for (let at = 0; 4 * at < length; at++) this.#key[at] = keyWords[start + at]!;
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
    const slots = (this.#slots = new Int32Array(4 * old.length));
    const mask = slots.length - SLOT_WORDS;
    for (let from = 0; from < old.length; from += SLOT_WORDS) {
      if (old[from + 1] === 0) continue;
      let to = (old[from]! >>> 6) & mask;
      while (slots[to + 1] !== 0) to = (to + SLOT_WORDS) & mask;
      for (let at = 0; at < SLOT_WORDS; at++) slots[to + at] = old[from + at]!;
    }
    this.#values = new Float64Array(slots.buffer);
  }
}
