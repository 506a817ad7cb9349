import { expect, test } from "vitest";

/**
 * Each row is `[what, limit, code, words of the error, attempt, allowance]`, where `attempt(n)` tries with n of it.
 * A reader that checks once for each read has an allowance, by which it may pass its limit.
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
