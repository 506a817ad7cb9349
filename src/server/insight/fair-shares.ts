/** All as parts of the cluster. */
export interface Claim {
  weight: number;
  minimum: number;
  /** What it asks for, within its maximum. */
  demand: number;
}

const STEPS = 50;

/**
 * Where the scheduler's turns lead if tasks are small: each claim gets its minimum, and above that shares rise
 * together, in proportion to weight, until the cluster is full or a claim has all that it asks for.
 */
export function fairShares(claims: Claim[]): number[] {
  const sum = (shares: number[]) => shares.reduce((total, share) => total + share, 0);
  const at = (level: number) =>
    claims.map(({ weight, minimum, demand }) => Math.min(Math.max(level * weight, minimum), demand));
  const promised = sum(at(0));
  if (promised >= 1) return at(0).map((share) => share / promised);
  let [low, high] = [0, 1 / Math.min(...claims.map(({ weight }) => weight))];
  if (sum(at(high)) <= 1) return at(high);
  for (let step = 0; step < STEPS; step++) {
    const middle = (low + high) / 2;
    if (sum(at(middle)) > 1) high = middle;
    else low = middle;
  }
  return at(low);
}
