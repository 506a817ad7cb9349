// IEEE 754 half precision: a sign, five bits of exponent and ten of fraction. Node 20 has no functions for it.

const SIGN = 0x8000;
const INFINITY = 0x7c00;
const NAN = 0x7e00;
const FRACTION_STEPS = 1024;
/** The value of the fraction's lowest bit, in subnormal numbers and at the least exponent. */
const LEAST_STEP = 2 ** -24;

export function fromFloat16(bits: number): number {
  const sign = bits & SIGN ? -1 : 1;
  const exponent = (bits & INFINITY) / FRACTION_STEPS;
  const fraction = bits % FRACTION_STEPS;
  if ((bits & INFINITY) === INFINITY) return fraction === 0 ? sign * Infinity : NaN;
  const steps = exponent === 0 ? fraction : (FRACTION_STEPS + fraction) * 2 ** (exponent - 1);
  return sign * steps * LEAST_STEP;
}

/** Returns the bits of `value`, which half precision must hold exactly. */
export function toFloat16(value: number): number {
  if (Number.isNaN(value)) return NAN;
  const sign = value < 0 || Object.is(value, -0) ? SIGN : 0;
  if (!Number.isFinite(value)) return sign | INFINITY;
  let steps = Math.abs(value) / LEAST_STEP;
  let halvings = 0;
  for (; steps >= 2 * FRACTION_STEPS; steps /= 2) halvings++;
  // A normal number's exponent field is `halvings + 1`. The leading bit of `steps` carries into it and adds that 1.
  return sign | (halvings * FRACTION_STEPS + steps);
}
