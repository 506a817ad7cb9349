import { isMap, isScalar, isSeq, LineCounter, parseDocument, type Document, type Node } from "yaml";
import type { z } from "zod";
import { badOptionError, errorMessage, howdahError, type HowdahError } from "../../model/errors.ts";
import { findClosestMatch } from "../../util/text.ts";
import { describeIssue } from "../../protocol/schemas/common.ts";
import { POOL_KEYS, withPoolOptions, type PoolOptions } from "./pools.ts";
import { settingsSchema, DEFAULT_SETTINGS_FILE, type TrackerSettings } from "./schema.ts";

/** The candidates for "Did you mean": each word before a colon in the default file, and the keys of pools. */
const KNOWN_KEYS = [...DEFAULT_SETTINGS_FILE.match(/\w+(?=:)/g)!, ...POOL_KEYS];

/**
 * Parses the settings file, and gives a line number in each error. The file may not drop `busyQueues`, which have
 * jobs.
 */
export function parseSettings(
  text: string,
  path: string,
  busyQueues: string[] = [],
  pool: PoolOptions | null = null,
): TrackerSettings {
  const lines = new LineCounter();
  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, stringKeys: true });
  const errorAt = (offset: number, problem: string, remedy = "Correct the file.") =>
    badConfigError(`${path}, line ${lines.linePos(offset).line || 1}: ${problem.replace(/\.?$/, ".")}`, remedy);

  const [syntaxError] = document.errors;
  if (syntaxError) {
    const hint = text[syntaxError.pos[0]] === "*" ? 'Put a * in quotes, as in ["*"].' : undefined;
    // The parser may report a repeated key at the white space before it, which can be on an earlier line.
    const skipped = syntaxError.code === "DUPLICATE_KEY" ? text.slice(syntaxError.pos[0]).search(/\S/) : 0;
    throw errorAt(syntaxError.pos[0] + skipped, `this is not valid YAML. ${syntaxError.message}`, hint);
  }
  // `toPlainValues` fails on a bad YAML alias, such as `*name`, and gives no position. So the first alias is blamed.
  const firstAliasOffset = text.search(/[\s[,]\*\w/) + 1;
  const values = toPlainValues(document, (problem) => errorAt(firstAliasOffset, problem));
  const parsed = settingsSchema.safeParse(withPoolOptions(values, pool));
  if (!parsed.success) {
    // A misspelt key is reported first, because it also explains why the right key is missing.
    const issue = parsed.error.issues.find(({ code }) => code === "unrecognized_keys") ?? parsed.error.issues[0]!;
    if (pool) checkPoolOption(issue, pool, document);
    if (issue.code !== "unrecognized_keys") throw errorAt(findOffset(document, issue.path), describeIssue([issue]));
    const [key = ""] = issue.keys;
    const guess = findClosestMatch(
      key,
      KNOWN_KEYS.filter((known) => known !== key),
    );
    const keyPath = [...issue.path, key];
    throw errorAt(
      findOffset(document, keyPath),
      `${keyPath.join(".")} is not a setting`,
      guess && `Did you mean ${guess}?`,
    );
  }
  const dropped = busyQueues.find((queue) => !parsed.data.queues.has(queue));
  if (dropped === undefined) return parsed.data;
  throw errorAt(
    findOffset(document, ["queues"]),
    `the queue ${dropped} is missing, and it still has jobs`,
    "Stop it, and remove it once they have ended.",
  );
}

export function badConfigError(message: string, remedy: string): HowdahError {
  return howdahError("BAD_CONFIG", message, remedy);
}

/** Throws if the fault lies with the command line, and not with the file. */
function checkPoolOption(issue: z.core.$ZodIssue, pool: PoolOptions, document: Document): void {
  const isUnknown = issue.code === "unrecognized_keys";
  const [section, name, key] = [...issue.path, ...(isUnknown ? issue.keys : [])];
  if (section !== "pools" || name !== pool.kind || typeof key !== "string") return;
  if (!(key in pool) && document.hasIn([section, name])) return;
  const option = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  const remedy = "Run `howdah up --help` for the options.";
  if (!(key in pool)) throw badOptionError(`--pool ${name} needs ${option}.`, remedy);
  throw badOptionError(`${option} ${isUnknown ? `is not an option of --pool ${name}` : issue.message}.`, remedy);
}

function toPlainValues(document: Document, errorAt: (problem: string) => Error): unknown {
  try {
    return document.toJS();
  } catch (error) {
    throw errorAt(errorMessage(error)); // A YAML alias is undefined, or expands to too much.
  }
}

/** Finds the offset in the text of the deepest key or item on the path that the file has. */
function findOffset(document: Document, path: PropertyKey[]): number {
  let offset = 0;
  let node: unknown = document.contents;
  for (const segment of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === segment)
      : undefined;
    node = isSeq(node) ? node.items[segment as number] : pair?.value;
    offset = ((pair?.key ?? node) as Node | undefined)?.range?.[0] ?? offset;
  }
  return offset;
}
