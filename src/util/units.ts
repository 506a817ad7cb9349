// Sizes and durations as people write them.

const SIZE_POWERS = "KMGT";
const DURATION_UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const SIZE_DESCRIPTION = "a size with its unit, such as 512M or 4GiB";
export const DURATION_DESCRIPTION = "a duration with its unit, such as 30s, 12h or 7d";

/** Units are powers of 1,024, as in Slurm and Hadoop. A bare number could mean bytes or megabytes, so it is refused. */
export function parseSize(text: string): number | null {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(B|[KMGT](?:i?B|i)?)$/i.exec(text.trim()) ?? [];
  if (unit === undefined) return null;
  return roundIfSafe(Number(amount) * 1024 ** (SIZE_POWERS.indexOf(unit[0]!.toUpperCase()) + 1));
}

export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_POWERS.length);
  return `${Number((bytes / 1024 ** power).toFixed(2))} ${power === 0 ? "B" : `${SIZE_POWERS[power - 1]}iB`}`;
}

export function parseDuration(text: string): number | null {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(ms|[smhd])$/.exec(text.trim()) ?? [];
  return unit === undefined ? null : roundIfSafe(Number(amount) * DURATION_UNITS[unit]!);
}

/** Refuses a value of 2^50 or more, which is close to the largest integer that a double holds exactly. */
const roundIfSafe = (value: number) => (value < 2 ** 50 ? Math.round(value) : null);
