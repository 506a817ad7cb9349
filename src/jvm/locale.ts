import { existsSync, readdirSync } from "node:fs";

const LOCALES_FOLDER = "/usr/lib/locale";

type Environment = Record<string, string | undefined>;

/**
 * Returns an environment in which a JVM can open a file whose name is not ASCII. A JVM encodes names as its locale says,
 * and under cron or in a container that is often the C locale. Any other locale is left as it is.
 */
export function withUnicodeFileNames(environment: Environment): Environment {
  const locale = environment.LC_ALL || environment.LC_CTYPE || environment.LANG || "C";
  if (process.platform !== "linux" || (!/^(C|POSIX)$/.test(locale) && mayBeInstalled(locale))) return environment;
  const others = Object.entries(environment).filter(([name]) => !name.startsWith("LC_"));
  return { ...Object.fromEntries(others), LANG: "C", LC_CTYPE: "C.UTF-8" };
}

/** The C library falls back on the C locale if the chosen one is missing. */
function mayBeInstalled(locale: string): boolean {
  if (!existsSync(LOCALES_FOLDER)) return true;
  const [language] = locale.split(".");
  return readdirSync(LOCALES_FOLDER).some((name) => name === "locale-archive" || name.split(".")[0] === language);
}
