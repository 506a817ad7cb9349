// Recognising secrets in text, by the name in front of them or by their form.

import {
  findConnectionPasswords,
  findCapturedRanges,
  findProgramPasswords,
  findSqlPasswords,
  QUOTED_STRING_PATTERN,
  type TextRange,
} from "./password-patterns.ts";

export const REDACTION_MASK = "[hidden]";

/** A secret's place in a text. */
export interface SecretSpan extends TextRange {
  /** The option, variable or field whose value the secret is. Null if the secret was recognised by its form. */
  name: string | null;
}

/**
 * Where a text comes from decides which names introduce a secret. In a command or a setting, `token: x` does. In a
 * program's output, `--token x` does. Howdah's own messages mention options, so there only `token=x` does.
 */
export type RedactionTextKind = "command" | "output" | "message";

/**
 * Names that always introduce a secret, such as `DB_PASSWORD` and `api-key`. The lookarounds exclude harmless names
 * that contain such a word: `max_tokens`, `tokenizer`, `bypass` and the like.
 */
const CREDENTIAL_NAME =
  /secret|pass?w|passphrase|pwd|(?<!max[._-]?|new[._-]?|num[._-]?)token(?!i[sz])|credential|authoriz|(?:api|access|account|licen[sc]e|private)[._-]?key|(?:(?<!by|com|ask|multi|one|two|low|high|band)pass|pw|(?:^|[._-])pat)(?:$|[._-])/i;
/** Names that may introduce a secret or something harmless, such as `--key 2`. */
const AMBIGUOUS_NAME =
  /cookie|signature|private|(?:^|[._-])(?:auth|sig|dsn)(?:$|[._-])|(?<!sort|partition|primary|join|merge|update|row)[._-]key(?:[._-]id)?$/i;
/** Names whose values say where a secret is kept, or that none is given. */
export const SECRET_REFERENCE_NAME = /(?:file|path|dir|sock|askpass|stdin|password[._-]alias)$|^--no-/i;
/** Values that are harmless under an ambiguous name: a switch, or a field of `sort`. */
const SWITCH_OR_SORT_FIELD =
  /^(?:true|false|none|\d{1,3}(?:\.\d{1,3})?[bdfghnrMV]{0,3}(?:,\d{1,3}(?:\.\d{1,3})?[bdfghnrMV]{0,3})?)$/;
/** Words that continue a sentence after a name and a space, as in `password: authentication failed`. */
const PROSE_CONTINUATION = new RegExp(
  `(?:${[
    "a|an|the|is|was|has|does|must|may|can|cannot|not|no|yes|too|and|or|for|to|option|argument|flag|requires|needs",
    "authentication|permission|access|command|required|missing|invalid|incorrect|wrong|bad|empty|expected|expired",
    "unknown|unrecognized|failed|denied|none|null|undefined",
  ].join("|")})(?=[.,;)]?(?:["']?(?:\\s|$)))`,
  "iy",
);
/** A parser's token, as in `Unexpected token: punc`. An access token is never so short and plain. */
const PARSER_TOKEN =
  /(?<=(?:unexpected|invalid|unknown|illegal|bad|expected) token: )(?:[a-z_]{1,15}|[^\w\s]{1,3})(?![\w.+/=-])/iy;

export const isCredentialName = (name: string): boolean => CREDENTIAL_NAME.test(name);
export const isSecretName = (name: string): boolean => CREDENTIAL_NAME.test(name) || AMBIGUOUS_NAME.test(name);

/** A name and the separator after it. The separator is not consumed, because a value may hold further names. */
const NAME_BEFORE_SEPARATOR =
  /(?<![\w.-])[\w.-]{1,100}(?=(\\?["']?\s{0,9}[=:]\s{0,9}|["']?, ?(?=["'])|["']?\s{1,9}))/g;
/** A shell word. A word whose quote is never closed was cut short, and runs to the end of its line. */
const SHELL_WORD = new RegExp(
  String.raw`(?:(?:Bearer|Basic|token) )?(?:(?:${QUOTED_STRING_PATTERN}|\\.|[^\s"'\\]){1,4000}|["'].{1,4000})`,
  "iy",
);
/** An operator that ends a command when it is a word of its own, as in `find -exec`. */
const SHELL_OPERATOR = /^[|;&]{1,2}$/;
/** The name of an error, as in `ExpiredToken: …`, is followed by its message. */
const ERROR_NAME = /(?:Error|Exception|(?:Invalid|Expired)Token)$/;
/** The characters that may end the sentence or the statement around a value. */
const CLOSING_PUNCTUATION = "`.,;)}";

/** Secrets that are recognised by their form. The first group of each pattern is the secret. */
const SECRET_PATTERNS = [
  /:\/\/([^\s/]{1,2000})@/dg,
  // A password in a URL that was cut short. Digits after the colon are a port.
  /:\/\/([^\s/:@]{1,200}:(?!\d*(?:[/?#,]|…))[^\s@"']{1,2000})…/dg,
  // A query may be a signature. In a store's location, a question mark is a wildcard.
  /(?<!s3a?|hdfs|file):\/\/[^\s?"']{1,2000}\?([^\s"'`…]*[^\s"'`….,:)])/dg,
  /\b(?:Bearer|Basic) (?![A-Z]?[a-z]+\b)([\w.~+/=-]{6,})/dg,
  // USER:PASSWORD, which a JDBC URL, `date -u +%H:%M` and `docker run -u 1000:1000` are not.
  /(?:^|\s)(?:-u|--user)[ =](?!['"]?(?:jdbc:|\+|\d{1,9}:\d{1,9}(?!\S)))[^\s:]{1,200}:(?!\/\/)([^\s"'`]+)/dg,
  /\b((?:hw[dsl]_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|sk-|AKIA|ASIA|eyJ)[\w.-]{15,}[\w-])/dg,
  /(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|$))/dgs,
];

export function findSecrets(text: string, kind: RedactionTextKind): SecretSpan[] {
  const unnamed = [...findSecretsByPattern(text), ...findProgramPasswords(text)].map(({ start, end }) => ({
    start,
    // The text after a mask is not part of the secret, so that masking a text twice changes nothing.
    end:
      text.startsWith(`${REDACTION_MASK}'`, start) || text.startsWith(`${REDACTION_MASK}"`, start)
        ? start + REDACTION_MASK.length
        : end,
    name: null,
  }));
  return [...findNamedValues(text, kind), ...unnamed];
}

function findSecretsByPattern(text: string): TextRange[] {
  return [
    ...findCapturedRanges(text, SECRET_PATTERNS),
    ...findConnectionPasswords(text),
    ...findSqlPasswords(text),
  ];
}

/** The secrets in each word of a command. An option's value is a whole word or the rest of one, whatever it holds. */
export function findSecretsInCommand(command: readonly string[]): SecretSpan[][] {
  // No shell reads these words, so a space, quote or operator in one is a character like any other.
  const plainWords = command.map((word) => (SHELL_OPERATOR.test(word) ? word : word.replace(/[\s"'`\\|;&]/g, "_")));
  // Some forms, such as `-u NAME:PASSWORD`, span two words.
  const patternMatches = [
    ...findSecretsByPattern(command.join(" ")),
    ...findProgramPasswords(plainWords.join(" ")),
  ];
  const matchEnds = new Map(patternMatches.toSorted((a, b) => a.end - b.end).map(({ start, end }) => [start, end]));
  let offset = 0;
  return command.map((word, index) => {
    const spans = findSecrets(word, "command");
    const previous = command[index - 1] ?? "";
    const assigned = /^[\w.-]{1,100}(?==)/.exec(word)?.[0];
    const isScript = /^-[a-z]{0,3}c$/.test(previous);
    if (/^-[\w.-]{1,100}$/.test(previous) && isSecretValue(previous, word))
      spans.push({ start: 0, end: word.length, name: previous });
    else if (assigned !== undefined && isSecretValue(assigned, word.slice(assigned.length + 1)) && !isScript)
      spans.push({ start: assigned.length + 1, end: word.length, name: assigned });
    for (let start = 0; matchEnds.size > 0 && start < word.length; start++) {
      const end = matchEnds.get(offset + start);
      if (end !== undefined) spans.push({ start, end: Math.min(end - offset, word.length), name: null });
    }
    offset += word.length + 1;
    return spans.filter(({ start, end }) => start < end);
  });
}

/** Spans that touch or overlap become one mask, so that masking a text twice changes nothing. */
export function maskRanges(text: string, spans: TextRange[]): string {
  let masked = "";
  let position = -1;
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    if (start > position) masked += text.slice(Math.max(position, 0), start) + REDACTION_MASK;
    position = Math.max(position, end);
  }
  return masked + text.slice(Math.max(position, 0));
}

/** Redacts text that belongs to no job, and so has no known secrets. */
export const redactText = (text: string, kind: RedactionTextKind = "message"): string =>
  maskRanges(text, findSecrets(text, kind));

/** Call this before the words are quoted or cut short, because either hides where a value ends. */
export function redactCommand(command: readonly string[]): string[] {
  return findSecretsInCommand(command).map((spans, index) => maskRanges(command[index]!, spans));
}

/** Finds secrets by the name in front of them, as in `--password x`, `TOKEN=x` and `"secret": "x"`. */
function findNamedValues(text: string, kind: RedactionTextKind): SecretSpan[] {
  const spans: SecretSpan[] = [];
  for (const { 0: name, 1: separator = "", index } of text.matchAll(NAME_BEFORE_SEPARATOR)) {
    if (index < (spans.at(-1)?.end ?? 0) || !introducesSecret(name, separator, kind)) continue;
    if (kind === "message" && text[index - 1] === "/") continue; // A partition's folder, such as /pass=2/.
    const start = index + name.length + separator.length;
    if (
      /^:?\s+$/.test(separator) &&
      [PROSE_CONTINUATION, PARSER_TOKEN].some((prose) => matchesAt(prose, text, start))
    )
      continue;
    if (!matchesAt(SHELL_WORD, text, start)) continue;
    let end = text.startsWith(REDACTION_MASK, start) ? start + REDACTION_MASK.length : SHELL_WORD.lastIndex;
    while (end > start && CLOSING_PUNCTUATION.includes(text[end - 1]!)) end--;
    if (end > start && isSecretValue(name, text.slice(start, end))) spans.push({ start, end, name });
  }
  return spans;
}

function matchesAt(sticky: RegExp, text: string, position: number): boolean {
  sticky.lastIndex = position;
  return sticky.test(text);
}

function isSecretValue(name: string, value: string): boolean {
  if (SECRET_REFERENCE_NAME.test(name)) return false;
  return isCredentialName(name) || (isSecretName(name) && !SWITCH_OR_SORT_FIELD.test(value));
}

function introducesSecret(name: string, separator: string, kind: RedactionTextKind): boolean {
  if (SECRET_REFERENCE_NAME.test(name) || ERROR_NAME.test(name)) return false;
  if (!(kind === "command" ? isSecretName(name) : isCredentialName(name))) return false;
  if (!/[=:]/.test(separator)) return kind !== "message" && name.startsWith("-");
  return kind === "command" || separator === "=" || /^\\?["']:/.test(separator);
}
