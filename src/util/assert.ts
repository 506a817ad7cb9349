/**
 * Checks an invariant that only a bug in Howdah could break. Assertions stay on in production, because carrying on with
 * corrupt state could lose data. Bad input, a full disk or a lost worker gets a `HowdahError` or an event instead.
 */
export function assert(condition: unknown, invariant: string): asserts condition {
  if (!condition) throw new Error(`Assertion failed: ${invariant}.`);
}

/** Returns a value that the invariant says is there. */
export function assertDefined<T>(value: T | null | undefined, invariant: string): T {
  assert(value !== undefined && value !== null, invariant);
  return value;
}
