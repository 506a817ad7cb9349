// A regular expression takes a seventh of the time of parsing JSON to find a long exponent, and this takes next to none.

/**
 * Whether the text may have 16 digits and points in a row, or an exponent of three digits. Only a number with one of
 * those can lose digits as a double. It may also say so of other text. The text must be followed by 48 zeros.
 */
export function mayHaveLongNumber(start: usize, length: u32): bool {
  // Each mask has one bit for each of the last 64 bytes, the earliest lowest.
  let digits: u64 = 0;
  let letters: u64 = 0;
  for (let at = start; at < start + length; at += 48) {
    const first = v128.load(at);
    const second = v128.load(at, 16);
    const third = v128.load(at, 32);
    digits = (digits >> 48) | (digitMask(first) << 16) | (digitMask(second) << 32) | (digitMask(third) << 48);
    letters =
      (letters >> 48) |
      (exponentLetterMask(first) << 16) |
      (exponentLetterMask(second) << 32) |
      (exponentLetterMask(third) << 48);
    const pairs = digits & (digits >> 1);
    let runs = pairs & (pairs >> 2);
    runs &= runs >> 4;
    runs &= runs >> 8;
    // After the `e` comes a sign or a digit, and then two more digits.
    const exponents = digits & (letters >> 1) & (pairs >> 3);
    if ((runs | exponents) != 0) return true;
  }
  return false;
}

/** One comparison finds the range from the point to the nine, which also has the slash. */
// @inline
function digitMask(bytes: v128): u64 {
  return <u64>(
    i8x16.bitmask(i8x16.lt_s(i8x16.add(bytes, i8x16.splat(<i8>(0x80 - 0x2e))), i8x16.splat(<i8>(12 - 0x80))))
  );
}

// @inline
function exponentLetterMask(bytes: v128): u64 {
  return <u64>i8x16.bitmask(i8x16.eq(v128.or(bytes, i8x16.splat(0x20)), i8x16.splat(0x65)));
}
