/** All as parts of the cluster. */
export interface QueueDemand {
  weight: number;
  minimum: number;
  /** What it asks for, within its maximum. */
  demand: number;
}

const BISECTION_STEPS = 50;

/**
 * Where the scheduler's turns lead if tasks are small: each claim gets its minimum, and above that shares rise
 * together, in proportion to weight, until the cluster is full or a claim has all that it asks for.
 */
export function computeFairShares(demands: QueueDemand[]): number[] {
  const sum = (shares: number[]) => shares.reduce((total, share) => total + share, 0);
  const sharesAtLevel = (level: number) =>
    demands.map(({ weight, minimum, demand }) => Math.min(Math.max(level * weight, minimum), demand));
  const guaranteed = sum(sharesAtLevel(0));
  if (guaranteed >= 1) return sharesAtLevel(0).map((share) => share / guaranteed);
  let [low, high] = [0, 1 / Math.min(...demands.map(({ weight }) => weight))];
  if (sum(sharesAtLevel(high)) <= 1) return sharesAtLevel(high);
  for (let step = 0; step < BISECTION_STEPS; step++) {
    const middle = (low + high) / 2;
    if (sum(sharesAtLevel(middle)) > 1) high = middle;
    else low = middle;
  }
  return sharesAtLevel(low);
}
