// The command lines of `mapred` and `yarn`, and the ids and lists in them.

import { badOptionError } from "../../model/errors.ts";
import { isAttemptId, isJobId, type AttemptId, type JobId } from "../../model/ids.ts";
import { applicationIdToJobId } from "../../protocol/yarn.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { withoutGenericOptions } from "../options/generic-options.ts";
import {
  readHadoopOptions,
  type HadoopOptions,
  type HadoopOptionSpec,
  type HadoopOptionTable,
} from "../options/parser.ts";

/** An option of `yarn` takes all the words up to the next option. The command then checks their number. */
export const YARN_OPTION: HadoopOptionSpec = { value: "VALUE", arity: "any" };

export function parseYarnOptions<Name extends string>(
  words: string[],
  table: HadoopOptionTable<Name>,
  makeUsageError: () => Error,
): HadoopOptions<Name> {
  const { options, rest } = readHadoopOptions(withoutGenericOptions(words), table);
  if (rest.length > 0) throw makeUsageError();
  return options;
}

export const splitCommaLists = (values: string[] = []): string[] =>
  values
    .flatMap((list) => list.split(","))
    .map((item) => item.trim())
    .filter(Boolean);

/** Parses comma lists of states, in which `ALL` stands for every known state. */
export function parseStates(
  lists: string[] | undefined,
  known: readonly string[],
  defaultStates: string[],
): readonly string[] {
  const states = splitCommaLists(lists).map((state) => state.toUpperCase());
  if (states.includes("ALL")) return known;
  const unknown = states.find((state) => !known.includes(state));
  if (unknown !== undefined)
    throw badOptionError(
      `The state ${quoteExcerpt(unknown)} is invalid.`,
      `The states are ALL, ${known.join(", ")}.`,
    );
  return states.length > 0 ? states : defaultStates;
}

export const parseJobId = (text: string): JobId => (isJobId(text) ? text : throwInvalidId(text, "job"));

export const parseAttemptId = (text: string): AttemptId =>
  isAttemptId(text) ? text : throwInvalidId(text, "attempt");

export const parseApplicationId = (text = ""): JobId =>
  applicationIdToJobId(text) ?? throwInvalidId(text, "application");

function throwInvalidId(text: string, kind: "job" | "application" | "attempt"): never {
  const example = `${kind}_1700000000000_0001${kind === "attempt" ? "_m_000000_0" : ""}`;
  throw badOptionError(`${quoteExcerpt(text)} is not the id of any ${kind}.`, `One looks like ${example}.`);
}
