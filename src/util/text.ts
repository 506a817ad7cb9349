// Numbers and names as they appear in messages.

const DECIMAL_BYTE_UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), DECIMAL_BYTE_UNITS.length - 1);
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${DECIMAL_BYTE_UNITS[power]}`;
}

export function formatDuration(ms: number): string {
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`; // Anything longer rounds to 10 s or more.
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function formatPlural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Formats a time as in `2027-01-31 09:00:00`. */
export const formatUtcTime = (ms: number): string => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

/** Like `formatUtcTime`, but in this machine's time zone. */
export const formatLocalTime = (ms: number): string =>
  formatUtcTime(ms - new Date(ms).getTimezoneOffset() * 60_000);

/** Quotes text as one word for a POSIX shell. */
export const shellQuote = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Quotes a piece of the user's data, which may be of any length. */
export function quoteExcerpt(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

/** Returns the candidate of which `typed` is most likely a misspelling, if any is close. */
export function findClosestMatch(typed: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  // A match may differ by about one edit for every three characters, and by three edits at most.
  let bestDistance = Math.min(3, typed.length / 3) + 0.5;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - typed.length) > bestDistance) continue;
    const distance = editDistance(typed.toLowerCase(), candidate.toLowerCase());
    if (distance < bestDistance) {
      best = candidate;
      bestDistance = distance;
    }
  }
  return best;
}

/** The Levenshtein distance. */
function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(row[j]! + Number(a[i] !== b[j]), row[j + 1]! + 1, next[j]! + 1));
    }
    row = next;
  }
  return row[b.length]!;
}
