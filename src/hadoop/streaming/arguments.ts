// Hadoop Streaming's command line. Unlike Hadoop, it takes the generic options in any place.

import { badOptionError } from "../../model/errors.ts";
import { quoteExcerpt, findClosestMatch } from "../../util/text.ts";

/** How many values each option takes. */
const OPTION_ARITIES = {
  input: "many",
  output: "one",
  mapper: "one",
  combiner: "one",
  reducer: "one",
  numReduceTasks: "one",
  partitioner: "one",
  inputformat: "one",
  outputformat: "one",
  inputreader: "one",
  io: "one",
  lazyOutput: "none",
  cmdenv: "each",
  file: "many",
  files: "each",
  archives: "each",
  cacheFile: "each",
  cacheArchive: "each",
  D: "each",
  jobconf: "each",
  conf: "each",
  additionalconfspec: "each",
  fs: "one",
  dfs: "one",
  jt: "one",
  libjars: "each",
  tokenCacheFile: "one",
  mapdebug: "one",
  reducedebug: "one",
  background: "none",
  verbose: "none",
  debug: "none",
  help: "none",
  info: "none",
  // Howdah's own.
  overwrite: "none",
  scratch: "one",
  slots: "one",
  report: "one",
  local: "none",
  key: "one",
  "retry-failed": "none",
  "dry-run": "none",
  detach: "none",
  queue: "one",
  after: "one",
  priority: "one",
  memory: "one",
  cpus: "one",
  gpus: "one",
} as const;

export type StreamingOptionName = keyof typeof OPTION_ARITIES;

export const HADOOP_STREAMING_OPTIONS = Object.keys(OPTION_ARITIES).slice(
  0,
  Object.keys(OPTION_ARITIES).indexOf("overwrite"),
);

const isOptionName = (name: string): name is StreamingOptionName => Object.hasOwn(OPTION_ARITIES, name);

export class StreamingArguments {
  readonly #values = new Map<StreamingOptionName, string[]>();

  constructor(words: string[], warn: (text: string) => void) {
    const rest = words.flatMap(splitAttachedValue);
    for (let word; (word = rest.shift()) !== undefined;) {
      const name = parseOptionName(word);
      if (name === null) throw unknownOptionError(word);
      const arity = OPTION_ARITIES[name];
      const values = this.#values.get(name) ?? [];
      this.#values.set(name, values);
      if (arity === "none") continue;

      const value = rest.shift();
      if (value === undefined || parseOptionName(value) !== null) {
        throw badOptionError(`The option ${word} has no value.`, "Check for a variable that is not set.");
      }
      if (arity === "one" && values.length > 0 && values[0] !== value) {
        warn(`${word} is given more than once. As in Hadoop, the first counts.`);
      }
      values.push(value);
      if (arity === "many") {
        const nextOption = rest.findIndex((next) => next.startsWith("-"));
        for (const more of rest.splice(0, nextOption < 0 ? rest.length : nextOption)) values.push(more);
      }
    }
  }

  has(name: StreamingOptionName): boolean {
    return this.#values.has(name);
  }

  first(name: StreamingOptionName): string | undefined {
    return this.#values.get(name)?.[0];
  }

  rewrite(name: StreamingOptionName, change: (value: string) => string): void {
    if (this.has(name)) this.#values.set(name, this.all(name).map(change));
  }

  all(...names: StreamingOptionName[]): string[] {
    return names.flatMap((name) => this.#values.get(name) ?? []);
  }
}

function parseOptionName(word: string): StreamingOptionName | null {
  const name = word === "-h" ? "help" : /^--?(.*)$/s.exec(word)?.[1];
  return name !== undefined && isOptionName(name) ? name : null;
}

/** `-Dname=value` and `--option=value`. */
function splitAttachedValue(word: string): string[] {
  const [, option, value] = /^(-D)(.+)$/s.exec(word) ?? /^(--?\w+)=(.*)$/s.exec(word) ?? [];
  const name = option === undefined ? null : parseOptionName(option);
  return name !== null && OPTION_ARITIES[name] !== "none" ? [option!, value!] : [word];
}

function unknownOptionError(word: string): Error {
  if (/^[-–—]/.test(word)) {
    const suggestion = findClosestMatch(word.replace(/^[-–—]+|=.*/gs, ""), Object.keys(OPTION_ARITIES));
    const hint = word.startsWith("-") ? "" : " Its dash is not a plain hyphen, as happens in text that was pasted.";
    const remedy = suggestion ? `Did you mean -${suggestion}?` : "Run `howdah streaming -help` for the options.";
    return badOptionError(`${word} is not an option.${hint}`, remedy);
  }
  const remedy = word.endsWith(".jar")
    ? "`howdah streaming` takes the place of `hadoop jar` and the jar's path. Leave the jar out."
    : "Put a command of several words in quotes, as in -mapper 'python3 map.py'. A list has commas and no spaces.";
  return badOptionError(`${quoteExcerpt(word)} belongs to no option.`, remedy);
}
