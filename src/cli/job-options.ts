// The options that `run` and `exec` share.

import { parseArgs, type ParseArgsConfig } from "node:util";
import type { TermOptions } from "../client/specs/submit-options.ts";
import { badOption } from "../model/errors.ts";
import { MAX_SLOTS } from "../model/limits.ts";
import { nearest } from "../util/text.ts";
import type { RunFlags } from "./attach.ts";
import { namedAmounts, wholeNumber } from "./values.ts";

export const TEXT = { type: "string" } as const;
export const LIST = { type: "string", multiple: true } as const;
export const FLAG = { type: "boolean" } as const;

export const JOB_OPTIONS = {
  name: TEXT,
  files: LIST,
  archives: LIST,
  output: TEXT,
  overwrite: FLAG,
  retries: TEXT,
  queue: TEXT,
  priority: TEXT,
  memory: TEXT,
  cpus: TEXT,
  gpus: TEXT,
  resource: LIST,
  view: LIST,
  modify: LIST,
  after: LIST,
  scratch: TEXT,
  slots: TEXT,
  report: TEXT,
  local: FLAG,
  detach: FLAG,
  "dry-run": FLAG,
  key: TEXT,
  "retry-failed": FLAG,
  help: { type: "boolean", short: "h" },
} as const;

type Options = NonNullable<ParseArgsConfig["options"]>;
type JobFlags = ReturnType<typeof parseArgs<{ options: typeof JOB_OPTIONS }>>["values"];

export function parseOptions<T extends Options>(command: string, words: string[], options: T) {
  const advice = `Run \`howdah ${command} --help\` for the options.`;
  for (const token of parseArgs({ args: words, options, strict: false, tokens: true }).tokens) {
    if (token.kind !== "option" || Object.hasOwn(options, token.name)) continue;
    const word = words[token.index]!;
    const guess = nearest(word.replace(/^-+|=.*/gs, ""), Object.keys(options));
    throw badOption(`${word} is not an option.`, guess ? `Did you mean --${guess}?` : advice);
  }
  try {
    return parseArgs({ args: words, options, allowPositionals: true, tokens: true });
  } catch (error) {
    throw badOption((error as Error).message.split("\n", 1)[0]!, advice);
  }
}

export const ifGiven = <T>(text: string | undefined, parse: (text: string) => T): T | undefined =>
  text === undefined ? undefined : parse(text);

export function jobOptionsIn(
  flags: JobFlags,
): TermOptions & Pick<JobFlags, "name" | "files" | "archives" | "output" | "overwrite"> & { retries?: number } {
  return {
    ...flags,
    cpus: ifGiven(flags.cpus, (text) => wholeNumber("--cpus", text, 1, MAX_SLOTS)),
    gpus: ifGiven(flags.gpus, (text) => wholeNumber("--gpus", text, 0, MAX_SLOTS)),
    resources: namedAmounts("--resource", flags.resource ?? []),
    retries: ifGiven(flags.retries, (text) => wholeNumber("--retries", text, 0, 1000)),
  };
}

export function runFlagsIn({ scratch, slots, local, detach, key, report, ...flags }: JobFlags): RunFlags {
  return {
    scratch,
    slots,
    local,
    detach,
    key,
    report,
    dryRun: flags["dry-run"],
    retryFailed: flags["retry-failed"],
  };
}
