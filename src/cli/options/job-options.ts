// The options that `run` and `exec` share.

import { parseArgs, type ParseArgsConfig } from "node:util";
import type { CommonJobOptions } from "../../client/specs/common-options.ts";
import { badOptionError } from "../../model/errors.ts";
import { MAX_SLOTS } from "../../model/limits.ts";
import { findClosestMatch } from "../../util/text.ts";
import type { RunJobFlags } from "../attach.ts";
import { parseResourceAmounts, parseIntegerOption } from "./value-parsers.ts";

export const STRING_OPTION = { type: "string" } as const;
export const LIST_OPTION = { type: "string", multiple: true } as const;
export const BOOLEAN_OPTION = { type: "boolean" } as const;

export const JOB_OPTIONS = {
  name: STRING_OPTION,
  files: LIST_OPTION,
  archives: LIST_OPTION,
  output: STRING_OPTION,
  overwrite: BOOLEAN_OPTION,
  retries: STRING_OPTION,
  queue: STRING_OPTION,
  priority: STRING_OPTION,
  memory: STRING_OPTION,
  cpus: STRING_OPTION,
  gpus: STRING_OPTION,
  resource: LIST_OPTION,
  view: LIST_OPTION,
  modify: LIST_OPTION,
  after: LIST_OPTION,
  scratch: STRING_OPTION,
  slots: STRING_OPTION,
  report: STRING_OPTION,
  local: BOOLEAN_OPTION,
  detach: BOOLEAN_OPTION,
  "dry-run": BOOLEAN_OPTION,
  key: STRING_OPTION,
  "retry-failed": BOOLEAN_OPTION,
  help: { type: "boolean", short: "h" },
} as const;

type OptionTable = NonNullable<ParseArgsConfig["options"]>;
type JobFlags = ReturnType<typeof parseArgs<{ options: typeof JOB_OPTIONS }>>["values"];

export function parseOptions<T extends OptionTable>(command: string, argv: string[], options: T) {
  const advice = `Run \`howdah ${command} --help\` for the options.`;
  for (const token of parseArgs({ args: argv, options, strict: false, tokens: true }).tokens) {
    if (token.kind !== "option" || Object.hasOwn(options, token.name)) continue;
    const word = argv[token.index]!;
    const suggestion = findClosestMatch(word.replace(/^-+|=.*/gs, ""), Object.keys(options));
    throw badOptionError(`${word} is not an option.`, suggestion ? `Did you mean --${suggestion}?` : advice);
  }
  try {
    return parseArgs({ args: argv, options, allowPositionals: true, tokens: true });
  } catch (error) {
    throw badOptionError((error as Error).message.split("\n", 1)[0]!, advice);
  }
}

export const parseIfGiven = <T>(text: string | undefined, parse: (text: string) => T): T | undefined =>
  text === undefined ? undefined : parse(text);

export function toJobOptions(
  flags: JobFlags,
): CommonJobOptions &
  Pick<JobFlags, "name" | "files" | "archives" | "output" | "overwrite"> & { retries?: number } {
  return {
    ...flags,
    cpus: parseIfGiven(flags.cpus, (text) => parseIntegerOption("--cpus", text, 1, MAX_SLOTS)),
    gpus: parseIfGiven(flags.gpus, (text) => parseIntegerOption("--gpus", text, 0, MAX_SLOTS)),
    resources: parseResourceAmounts("--resource", flags.resource ?? []),
    retries: parseIfGiven(flags.retries, (text) => parseIntegerOption("--retries", text, 0, 1000)),
  };
}

export function toRunJobFlags({ scratch, slots, local, detach, key, report, ...flags }: JobFlags): RunJobFlags {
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
