// Most Hadoop commands are described by a synopsis, such as `[-f] [-t <threads>] <src> ... [<dst>]`. The synopsis is
// both shown in the usage and read as the command's table of options.

import { badOptionError, type HowdahError } from "../../model/errors.ts";
import type { HadoopOptionTable } from "./parser.ts";

export interface Synopsis {
  options: HadoopOptionTable;
  minOperands: number;
  maxOperands: number;
}

/** Matches `[-name]` or `[-name <value>]`. */
const OPTION_PATTERN = /\[-([\w-]+)(?: ([^\]]+))?\]/g;

export function parseSynopsis(synopsis: string): Synopsis {
  const options = Object.fromEntries(
    [...synopsis.matchAll(OPTION_PATTERN)].map(([, name, value]) => [name!, { value }]),
  );
  const operandText = synopsis.replace(OPTION_PATTERN, "");
  const operands = operandText.match(/\[[^\]]*\]|<[^>]*>/g) ?? [];
  return {
    options,
    minOperands: operands.filter((operand) => operand.startsWith("<")).length,
    maxOperands: operandText.includes("...") ? Infinity : operands.length,
  };
}

/** `actions` has the synopsis of each option that chooses what the command does, such as `list`. */
export function hadoopUsageError(command: string, actions: Record<string, string>): HowdahError {
  const usage = Object.entries(actions).map(([name, synopsis]) => `-${name} ${synopsis}`.trim());
  return badOptionError(`These are not the options of \`${command}\`.`, `Usage: ${command} ${usage.join(" | ")}`);
}
