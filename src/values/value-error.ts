import { MAX_VALUE_DEPTH } from "../model/limits.ts";
import { inspectValue } from "./plain-objects.ts";

/** A value that cannot be read, carried or written exactly. Each container adds to the path as the error passes up. */
export class ValueError extends TypeError {
  /** The value's path in its record, such as `items[2].price`. Empty if the value is not inside another. */
  path = "";
  /** The words that follow the value in a sentence, such as "is not a whole number". */
  readonly problem: string;
  readonly remedy: string | undefined;
  readonly #valueText: string;

  constructor(value: unknown, problem: string, remedy?: string) {
    const shown = inspectValue(value);
    super(formatMessage(`${shown} ${problem}`, remedy));
    this.#valueText = shown;
    this.problem = problem;
    this.remedy = remedy;
  }

  /** Returns a clause such as `its price, 1.005, has more than 2 decimals`. `owner` takes the place of "its". */
  reason(owner = "its"): string {
    const subject = this.path === "" ? this.#valueText : `${owner} ${this.path.slice(0, 200)}, ${this.#valueText},`;
    return `${subject} ${this.problem}`;
  }
}

const formatMessage = (reason: string, remedy: string | undefined) =>
  remedy ? `${reason}. ${remedy}` : `${reason}.`;

/**
 * Adds a field's name or a list's index to the front of a `ValueError`'s path. Any other error is returned
 * unchanged.
 */
export function prependErrorPath(error: unknown, segment: string | number): unknown {
  if (!(error instanceof ValueError)) return error;
  const rest = error.path === "" || error.path.startsWith("[") ? error.path : `.${error.path}`;
  error.path = (typeof segment === "number" ? `[${segment}]` : segment) + rest;
  error.message = formatMessage(error.reason("The field"), error.remedy);
  return error;
}

export function checkValueDepth(value: unknown, depth: number): void {
  if (depth < MAX_VALUE_DEPTH) return;
  throw new ValueError(value, `contains itself, or is nested deeper than the limit of ${MAX_VALUE_DEPTH}`);
}

/** UTF-8 has no form for half of a surrogate pair, and an encoder would put U+FFFD in its place. */
export function checkWellFormedText(text: string): void {
  if (text.isWellFormed()) return;
  throw new ValueError(
    text,
    "has half of a surrogate pair, which UTF-8 cannot hold",
    "Cut text by code points, as [...text] does, or replace the half with text.toWellFormed().",
  );
}
