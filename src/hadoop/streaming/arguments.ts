// Hadoop Streaming's command line. Unlike Hadoop, it takes the generic options in any place.

import { badOption } from "../../model/errors.ts";
import { excerpt, nearest } from "../../util/text.ts";

/** How many values each option takes. */
const OPTIONS = {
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

export type OptionName = keyof typeof OPTIONS;

export const HADOOPS_OPTIONS = Object.keys(OPTIONS).slice(0, Object.keys(OPTIONS).indexOf("overwrite"));

const isOptionName = (name: string): name is OptionName => Object.hasOwn(OPTIONS, name);

export class StreamingArguments {
  readonly #values = new Map<OptionName, string[]>();

  constructor(words: string[], warn: (text: string) => void) {
    const rest = words.flatMap(splitAttachedValue);
    for (let word; (word = rest.shift()) !== undefined;) {
      const name = optionIn(word);
      if (name === null) throw notAnOption(word);
      const arity = OPTIONS[name];
      const values = this.#values.get(name) ?? [];
      this.#values.set(name, values);
      if (arity === "none") continue;

      const value = rest.shift();
      if (value === undefined || optionIn(value) !== null) {
        throw badOption(`The option ${word} has no value.`, "Check for a variable that is not set.");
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

  has(name: OptionName): boolean {
    return this.#values.has(name);
  }

  first(name: OptionName): string | undefined {
    return this.#values.get(name)?.[0];
  }

  rewrite(name: OptionName, change: (value: string) => string): void {
    if (this.has(name)) this.#values.set(name, this.all(name).map(change));
  }

  all(...names: OptionName[]): string[] {
    return names.flatMap((name) => this.#values.get(name) ?? []);
  }
}

function optionIn(word: string): OptionName | null {
  const name = word === "-h" ? "help" : /^--?(.*)$/s.exec(word)?.[1];
  return name !== undefined && isOptionName(name) ? name : null;
}

/** `-Dname=value` and `--option=value`. */
function splitAttachedValue(word: string): string[] {
  const [, option, value] = /^(-D)(.+)$/s.exec(word) ?? /^(--?\w+)=(.*)$/s.exec(word) ?? [];
  const name = option === undefined ? null : optionIn(option);
  return name !== null && OPTIONS[name] !== "none" ? [option!, value!] : [word];
}

function notAnOption(word: string): Error {
  if (/^[-–—]/.test(word)) {
    const guess = nearest(word.replace(/^[-–—]+|=.*/gs, ""), Object.keys(OPTIONS));
    const hint = word.startsWith("-") ? "" : " Its dash is not a plain hyphen, as happens in text that was pasted.";
    const remedy = guess ? `Did you mean -${guess}?` : "Run `howdah streaming -help` for the options.";
    return badOption(`${word} is not an option.${hint}`, remedy);
  }
  const remedy = word.endsWith(".jar")
    ? "`howdah streaming` takes the place of `hadoop jar` and the jar's path. Leave the jar out."
    : "Put a command of several words in quotes, as in -mapper 'python3 map.py'. A list has commas and no spaces.";
  return badOption(`${excerpt(word)} belongs to no option.`, remedy);
}
