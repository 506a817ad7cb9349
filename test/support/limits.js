import { expect, test } from "vitest";

/**
 * Tests that each limit is accepted and that more is refused. A row is `[what, limit, code, words of the error,
 * attempt, allowance]`, where `attempt(n)` tries with the amount n. A reader that checks only once for each read may
 * exceed its limit by the allowance.
 */
export function testLimits(rows) {
  test.for(rows)("%s: %i is taken, and more is refused", async ([, limit, code, words, attempt, allowance = 0]) => {
    const answerTo = (amount) =>
      Promise.resolve(amount)
        .then(attempt)
        .then(
          () => "taken",
          (error) => (error.failure?.remedy ? `${error.code} ${error.message} ${error.remedy}` : error.stack),
        );
    expect(await answerTo(limit)).toBe("taken");
    expect(await answerTo(limit + allowance + 1)).toMatch(new RegExp(`^${code} .*${words}`));
  });
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
