// UTF-8 as Java decodes it. Hadoop's field partitioner hashes a key after converting it to a Java string, so malformed
// bytes must be replaced exactly as Java replaces them, or the key would go to another partition.

const REPLACEMENT: u32 = 0xfffd;
/** The three UTF-8 bytes of U+FFFD, as a little-endian number. */
const REPLACEMENT_UTF8: u32 = 0xbdbfef;

export function isAscii(from: usize, end: usize): bool {
  for (; from < end; from += 16) {
    const high = i8x16.bitmask(v128.load(from));
    if (high != 0) return from + ctz(high) >= end;
  }
  return true;
}

/** Decodes one character as `code point * 8 + bytes used`. A malformed sequence gives U+FFFD. */
function decodeCodePoint(at: usize, end: usize): u32 {
  const lead = <u32>load<u8>(at);
  if (lead < 0x80) return (lead << 3) | 1;
  if (lead < 0xc2 || lead > 0xf4) return (REPLACEMENT << 3) | 1;

  let length: u32 = 4;
  if (lead < 0xe0) length = 2;
  else if (lead < 0xf0) length = 3;
  // The second byte's range rules out overlong forms, and code points above U+10FFFF.
  let lowest: u32 = 0x80;
  if (lead == 0xe0) lowest = 0xa0;
  else if (lead == 0xf0) lowest = 0x90;
  let highest: u32 = lead == 0xf4 ? 0x8f : 0xbf;
  let point = lead & (0x7f >> length);
  for (let used: u32 = 1; used < length; used++) {
    const byte = <u32>load<u8>(at + used);
    if (at + used == end || byte < lowest || byte > highest) return (REPLACEMENT << 3) | used;
    point = (point << 6) | (byte & 0x3f);
    lowest = 0x80;
    highest = 0xbf;
  }
  const isSurrogate = point - 0xd800 < 0x800;
  return ((isSurrogate ? REPLACEMENT : point) << 3) | length;
}

/** Copies text with each malformed sequence replaced, which can triple its size. Returns the end of the copy. */
export function repairUtf8(to: usize, from: usize, end: usize): usize {
  while (from < end) {
    const decoded = decodeCodePoint(from, end);
    const replaced = decoded >> 3 == REPLACEMENT;
    store<u32>(to, replaced ? REPLACEMENT_UTF8 : load<u32>(from));
    to += replaced ? 3 : decoded & 7;
    from += decoded & 7;
  }
  return to;
}

/**
 * Java's `String.hashCode` of UTF-8 text. It runs over UTF-16 units, so a large code point counts as two surrogates.
 */
export function javaStringHash(from: usize, end: usize): u32 {
  let hash: u32 = 0;
  while (from < end) {
    const decoded = decodeCodePoint(from, end);
    let unit = decoded >> 3;
    if (unit > 0xffff) {
      hash = 31 * hash + 0xd7c0 + (unit >> 10);
      unit = 0xdc00 + (unit & 0x3ff);
    }
    hash = 31 * hash + unit;
    from += decoded & 7;
  }
  return hash;
}
