// Options and operands that commands of several groups share.

import { badOptionError } from "../../model/errors.ts";
import { isAttemptId, isJobId, type AttemptId, type JobId } from "../../model/ids.ts";
import { parseDurationOption, parseIntegerOption } from "../../terminal/option-values.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { OperandSpec, OptionSpec } from "../parser/options.ts";

export const DEFAULT_LIST_LIMIT = 100;

export const JSON_OPTION = { description: "Prints JSON." } as const satisfies OptionSpec;

export const LIMIT_OPTION = {
  value: "N",
  description: "Lists at most this many, or everything with `all`.",
  default: String(DEFAULT_LIST_LIMIT),
  parse: (option, text) => (text === "all" ? Infinity : parseIntegerOption(option, text, 1)),
} as const satisfies OptionSpec;

export const EXPIRES_OPTION = {
  value: "DURATION",
  description: "Makes the token expire after this long, such as `90d`.",
  default: "never",
  parse: parseDurationOption,
} as const satisfies OptionSpec;

export const JOB_OPERAND = {
  value: "JOB",
  description: "The job's id.",
  required: true,
  parse: (_label, text) => parseJobId(text),
} as const satisfies OperandSpec;

/** `noun` is what has the name, such as "queue". */
export const nameOperand = (noun: string) =>
  ({ value: "NAME", description: `The ${noun}'s name.`, required: true }) as const satisfies OperandSpec;

/** `remedy` tells the user where to find an attempt's id. */
export const attemptOperand = (remedy: string) =>
  ({
    value: "ATTEMPT",
    description: "The attempt's id.",
    required: true,
    parse(_label, text): AttemptId {
      if (isAttemptId(text)) return text;
      throw badOptionError(`${quoteExcerpt(text)} is not an attempt's id.`, remedy);
    },
  }) as const satisfies OperandSpec;

export function parseJobId(text: string): JobId {
  if (isJobId(text)) return text;
  throw badOptionError(`${quoteExcerpt(text)} is not a job's id.`, "`howdah job list` shows them.");
}
