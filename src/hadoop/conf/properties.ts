import { homedir, tmpdir, userInfo } from "node:os";
import { badOptionError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";
import { CURRENT_NAME_BY_DEPRECATED } from "./deprecated-properties.ts";

const MAX_EXPANSION_DEPTH = 20;
const MAX_VALUE_CHARACTERS = MiB;
const MAX_INT = 2 ** 31 - 1;

/** A job's Hadoop properties, under their current names. */
export class HadoopProperties {
  readonly #values = new Map<string, string>();
  readonly #fromSite = new Set<string>();
  readonly #warn: (text: string) => void;

  constructor(warn: (text: string) => void) {
    this.#warn = warn;
  }

  static readonly currentName = currentName;

  set(name: string, value: string, { isSite = false } = {}): void {
    this.#values.set(currentName(name), value);
    if (isSite) this.#fromSite.add(currentName(name));
    else this.#fromSite.delete(currentName(name));
  }

  setDefault(name: string, value: string): void {
    if (!this.#values.get(name)) this.set(name, value);
  }

  /** Sets a property from `name=value`. An error names `option` as the source of the assignment. */
  setFromAssignment(assignment: string, option: string): void {
    const [, name, value = ""] = /^\s*([^=\s][^=]*)=(.*)$/s.exec(assignment) ?? [];
    if (name === undefined) {
      throw badOptionError(
        `${option} ${quoteExcerpt(assignment)} sets nothing.`,
        `Write ${option} name=value, with no space around the =.`,
      );
    }
    this.set(name, value);
  }

  /** An empty value counts as unset. */
  getString(name: string): string | undefined {
    return this.#expand(name, 0) || undefined;
  }

  getInteger(name: string, min: number, max = MAX_INT): number | undefined {
    const text = this.getString(name)?.trim();
    if (!text) return undefined;
    const value = /^([+-]?\d+|0x[\da-f]+)$/i.test(text) ? Number(text) : NaN;
    if (value >= min && value <= max) return value;
    const range = max >= MAX_INT && !(value > max) ? `of ${min} or more` : `from ${min} to ${formatCount(max)}`;
    throw badOptionError(
      `${name} is ${quoteExcerpt(text)}.`,
      `It must be a whole number ${range}, in digits alone.`,
    );
  }

  getFraction(name: string): number | undefined {
    const text = this.getString(name)?.trim();
    if (!text) return undefined;
    const value = Number(text.replace(/(?<=[\d.])[fd]$/i, ""));
    if (value >= 0 && value <= 1) return value;
    throw badOptionError(`${name} is ${quoteExcerpt(text)}.`, "It must be a number from 0 to 1.");
  }

  getBoolean(name: string, defaultValue: boolean): boolean {
    const text = this.getString(name)?.trim().toLowerCase();
    if (text === "true" || text === "false") return text === "true";
    if (text)
      this.#warn(`${name} is ${quoteExcerpt(text)}, not true or false. As in Hadoop, it stays ${defaultValue}.`);
    return defaultValue;
  }

  /** A site file's value that cannot be expanded is returned raw. It is an error only when it is asked for by name. */
  entries(): [name: string, value: string][] {
    return this.names().map((name) => {
      try {
        return [name, this.#expand(name, 0)!];
      } catch (error) {
        if (this.isFromSite(name)) return [name, this.getRaw(name)!];
        throw error;
      }
    });
  }

  names(): string[] {
    return [...this.#values.keys()];
  }

  /** Returns a value without expanding the references in it. */
  getRaw(name: string): string | undefined {
    return this.#values.get(currentName(name));
  }

  /** A site's files are written for all of Hadoop, so many of their properties do not concern a job. */
  isFromSite(name: string): boolean {
    return this.#fromSite.has(currentName(name));
  }

  /**
   * Expands `${name}`, `${env.NAME}` and `${env.NAME:-fallback}`. An unknown reference stays as it is. The results
   * are memoized, or a few lines that repeat one another would take exponential time.
   */
  #expand(name: string, depth: number, expandedByName = new Map<string, string | undefined>()): string | undefined {
    if (expandedByName.has(name)) return expandedByName.get(name);
    const resolveReference = (inner: string) => {
      if (inner === name) return undefined;
      if (depth === MAX_EXPANSION_DEPTH) {
        throw badOptionError(
          `The property ${name} is defined in terms of itself, or through over ${MAX_EXPANSION_DEPTH} others.`,
          "Break the circle of ${…} references.",
        );
      }
      const [, variable, colon, fallback] = /^env\.(\w+)(?:(:?)-(.*))?$/.exec(inner) ?? [];
      if (variable === undefined)
        return this.#expand(inner, depth + 1, expandedByName) ?? javaSystemProperty(inner);
      return (colon ? process.env[variable] || undefined : process.env[variable]) ?? fallback;
    };
    const tooLongError = () =>
      badOptionError(`The property ${name} is over the limit of 1 MiB.`, "Ship large values in a file.");
    let addedCharacters = 0;
    const expanded = this.getRaw(name)?.replace(/\$\{([^}$ ]+)\}/g, (reference, inner: string) => {
      const text = resolveReference(inner) ?? reference;
      addedCharacters += text.length;
      if (addedCharacters > MAX_VALUE_CHARACTERS) throw tooLongError();
      return text;
    });
    if ((expanded?.length ?? 0) > MAX_VALUE_CHARACTERS) throw tooLongError();
    expandedByName.set(name, expanded);
    return expanded;
  }
}

function currentName(name: string): string {
  return CURRENT_NAME_BY_DEPRECATED.get(name.trim()) ?? name.trim();
}

/** The system properties of the JVM to which Hadoop's configuration files refer. */
function javaSystemProperty(name: string): string | undefined {
  try {
    if (name === "user.name") return userInfo().username;
    if (name === "user.home") return homedir();
  } catch {
    return undefined; // A user in a container may have no account.
  }
  if (name === "user.dir") return process.cwd();
  if (name === "hadoop.home.dir") return process.env.HADOOP_HOME;
  return name === "java.io.tmpdir" ? tmpdir() : undefined;
}
