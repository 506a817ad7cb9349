/** One queue's claim on the cluster. `minimum` and `demand` are fractions of the cluster. */
export interface QueueDemand {
  weight: number;
  minimum: number;
  /** What the queue asks for, within its maximum. */
  demand: number;
}

const BISECTION_STEPS = 50;

/**
 * Computes the weighted max-min fair shares, which the scheduler approaches when tasks are small. Each queue gets its
 * minimum. Above that, shares rise in proportion to weight until the cluster is full or a queue's demand is met.
 */
export function computeFairShares(demands: QueueDemand[]): number[] {
  const sum = (shares: number[]) => shares.reduce((total, share) => total + share, 0);
  const sharesAtLevel = (level: number) =>
    demands.map(({ weight, minimum, demand }) => Math.min(Math.max(level * weight, minimum), demand));
  const guaranteed = sum(sharesAtLevel(0));
  if (guaranteed >= 1) return sharesAtLevel(0).map((share) => share / guaranteed);
  let low = 0;
  let high = 1 / Math.min(...demands.map(({ weight }) => weight));
  if (sum(sharesAtLevel(high)) <= 1) return sharesAtLevel(high);
  for (let step = 0; step < BISECTION_STEPS; step++) {
    const middle = (low + high) / 2;
    if (sum(sharesAtLevel(middle)) > 1) high = middle;
    else low = middle;
  }
  return sharesAtLevel(low);
}
