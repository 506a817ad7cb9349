const MAX_LINES = 3;
const MAX_CHARACTERS = 500;

/** The end of a worker's output as one line, without tokens or control characters. */
export function summarizeLogTail(output: string): string {
  const lines = output.split("\n").map((line) => formatLogLine(line.trim()));
  const summary = lines
    .filter(Boolean)
    .slice(-MAX_LINES)
    .join(" ")
    .replace(/\bhwd_[\w.-]+/g, "hwd_…")
    .replace(/\p{Cc}+/gu, " ");
  return summary.length > MAX_CHARACTERS ? `…${summary.slice(-MAX_CHARACTERS)}` : summary;
}

/**
 * Turns a warning or error of the worker's JSON log into a sentence. Drops lower levels, and keeps plain text as is.
 */
function formatLogLine(line: string): string {
  try {
    const { level, msg, tracker, reason } = JSON.parse(line) as Record<string, string | undefined>;
    if (msg === undefined) return line;
    if (level === "info" || level === "debug") return "";
    const details = [tracker, reason].filter(Boolean).join(": ");
    return details ? `${msg} (${details}).` : `${msg}.`;
  } catch {
    return line;
  }
}
