import { KiB, MiB } from "../../model/limits.ts";
import type { ByteSource } from "../../records/streams.ts";
import { Cursor, CutShort, Malformed, type Bytes } from "../../records/byte-strings.ts";

export const READ_BYTES = 128 * KiB;
/** For the lengths and marks around an item, which its limit does not count. */
const FRAMING_BYTES = 4 * KiB;

/** An item would be larger than any that is allowed. A wrong length usually looks like this. */
export class Oversized extends Malformed {
  constructor(what: string, maxBytes: number) {
    super(`${what} is over the limit of ${maxBytes / MiB} MiB`);
  }
}

/** The part of a stream that is at hand. */
export class Window extends Cursor {
  /** In the stream. */
  readonly start: number;
  readonly isLast: boolean;

  constructor(bytes: Bytes, start: number, isLast: boolean) {
    super(bytes);
    this.start = start;
    this.isLast = isLast;
  }

  get position(): number {
    return this.start + this.at;
  }
}

export interface StreamFormat<Item> {
  /** Names an item in errors. */
  what: string;
  maxBytes: number;
  /**
   * Takes at least a byte, and adds what it finds. Returns false if the stream has no more for it. If it throws
   * `CutShort`, it is called again at the same place with more bytes, so it must change nothing before that.
   */
  parse(window: Window, found: Item[]): boolean | void;
}

/** Yields a stream's items, a few at a time. The stream starts at `position`, and is read into `space`. */
export async function* parseStream<Item>(
  source: ByteSource,
  space: Buffer,
  format: StreamFormat<Item>,
  position = 0,
): AsyncGenerator<Item[]> {
  let held: Bytes = "";
  for (let wanted = 1, isLast = false; ;) {
    while (!isLast && held.length < wanted) {
      const length = await source.read(space);
      held += space.toString("latin1", 0, length);
      isLast = length === 0;
    }
    if (held.length === 0) return;

    const window = new Window(held, position, isLast);
    const found: Item[] = [];
    let [parsed, goesOn] = [0, true];
    wanted = 1;
    try {
      for (; goesOn && !window.isAtEnd && parsed < READ_BYTES; parsed = window.at)
        goesOn = format.parse(window, found) !== false;
    } catch (error) {
      const needed = error instanceof CutShort ? error.neededBytes - parsed : 0;
      const isOversized = needed > format.maxBytes + FRAMING_BYTES;
      if (needed === 0 || isLast || isOversized) {
        const fault = isOversized ? new Oversized(format.what, format.maxBytes) : error;
        if (fault instanceof Malformed) fault.position ??= position + parsed;
        throw fault;
      }
      // Doubling keeps the work linear for an item whose length only its end reveals.
      wanted = Math.max(needed, Math.min(2 * (held.length - parsed), format.maxBytes + FRAMING_BYTES));
    }
    if (found.length > 0) yield found;
    if (!goesOn) return;
    held = held.slice(parsed);
    position += parsed;
  }
}
