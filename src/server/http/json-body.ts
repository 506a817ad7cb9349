import { howdahError } from "../../model/errors.ts";
import { formatCount } from "../../util/text.ts";
import type { ApiApp } from "./route-helpers.ts";

/** Parsing a body and validating it both block the tracker, for a time that grows with its number of values. */
const MAX_BODY_VALUES = 100_000;

/** Refuses a body that has too many values before it is parsed. */
export function addBoundedJsonParser(app: ApiApp): void {
  const parse = app.getDefaultJsonParser("error", "error");
  app.addContentTypeParser<string>("application/json", { parseAs: "string" }, (request, text, done) => {
    if (!hasTooManyValues(text)) {
      void parse(request, text, done);
      return;
    }
    done(
      howdahError(
        "REQUEST_TOO_LARGE",
        `The request has more than the limit of ${formatCount(MAX_BODY_VALUES)} values.`,
        "Ship a folder or an archive in place of many files, and divide a long list of items among several jobs.",
      ),
    );
  });
}

/** Counts values without parsing. Each comma starts one, as does the bracket of a list or object that is not empty. */
function hasTooManyValues(json: string): boolean {
  if (json.length <= MAX_BODY_VALUES) return false;
  let values = 1;
  let hasJustOpened = false;
  for (let at = 0; at < json.length && values <= MAX_BODY_VALUES; at++) {
    const character = json[at]!;
    if (character <= " ") continue;
    if (character === "," || (hasJustOpened && character !== "]" && character !== "}")) values++;
    hasJustOpened = character === "[" || character === "{";
    if (character === '"') at = endOfString(json, at);
  }
  return values > MAX_BODY_VALUES;
}

function endOfString(json: string, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at;
}
