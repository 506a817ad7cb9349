// A SIMD scan of JSON text for numbers that a double cannot hold exactly. With a regular expression, the same check
// takes a seventh of the time of parsing the JSON. This scan takes almost none.

/**
 * Whether the text may have 16 digits and points in a row, or an exponent of three digits. Only a number with one of
 * those can lose digits as a double. False positives are possible. The text must be followed by 48 zero bytes.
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
    // Each step doubles the length of the run of digits that a set bit stands for: 2, 4, 8 and 16.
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

/** Returns a bit for each byte from "." to "9". That range includes "/", but takes only one comparison. */
// @inline
function digitMask(bytes: v128): u64 {
  return <u64>(
    i8x16.bitmask(i8x16.lt_s(i8x16.add(bytes, i8x16.splat(<i8>(0x80 - 0x2e))), i8x16.splat(<i8>(12 - 0x80))))
  );
}

/** Returns a bit for each "e" or "E". */
// @inline
function exponentLetterMask(bytes: v128): u64 {
  return <u64>i8x16.bitmask(i8x16.eq(v128.or(bytes, i8x16.splat(0x20)), i8x16.splat(0x65)));
}
