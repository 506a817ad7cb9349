import { pino, type Logger } from "pino";

export type Log = Logger;

/** The log writes one JSON object to a line, on stderr. HOWDAH_LOG_LEVEL chooses the lowest level that is written. */
export function createLog(name: string, defaultLevel = "info"): Log {
  const wanted = process.env.HOWDAH_LOG_LEVEL ?? "";
  return pino(
    {
      name,
      level: wanted in pino.levels.values || wanted === "silent" ? wanted : defaultLevel,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    process.stderr,
  );
}
