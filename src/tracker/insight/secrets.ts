// Telling what may be a secret, by its name or its looks. It errs on the side of hiding.

export const MASK = "[hidden]";
/** Shorter ones, such as `1` or `true`, are all over other values by chance. */
const LEAST_SECRET_LENGTH = 6;

const SECRET_WORD = String.raw`secret|passw|passphrase|pwd|token|credential|authoriz|cookie|signature|private|(?:api|access|account|licen[sc]e)key`;
const SECRET_NAME = new RegExp(
  String.raw`${SECRET_WORD}|(?:^|[._-])(?:pass|pw|auth|sig|dsn|pat)(?:$|[._-])|[._-]key(?:[._-]id)?$`,
  "i",
);

const WORD = String.raw`(?:"[^"]*"|'[^']*'|[^\s"']+)`;
/** Every name, with what may be its value ahead. A value may hold further names, so it is not consumed. */
const NAMED = new RegExp(String.raw`(?<![\w.-])(-?)[\w.-]{1,100}(?=(["']?\s{0,9}[=:]\s{0,9}|\s{1,9}))`, "g");
const VALUE = new RegExp(String.raw`(?:(?:Bearer|Basic|token) )?${WORD}`, "iy");

const SHAPES: [RegExp, string][] = [
  [/(?<=:\/\/)[^\s/]{1,2000}(?=@)/g, MASK],
  [/(:\/\/[^\s?"']{1,2000}\?)[^\s"']+/g, `$1${MASK}`],
  [/\b(Bearer|Basic) [\w.~+/=-]{6,}/g, `$1 ${MASK}`],
  [/((?:^|\s)(?:-u|--user)[ =]['"]?[^\s:]{1,200}:)[^\s"']+/g, `$1${MASK}`],
  [/\b(?:hw[dsl]_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|sk-|AKIA|ASIA|eyJ)[\w.-]{16,}/g, MASK],
  [/-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*/gs, MASK],
];

export const isSecretName = (name: string): boolean => SECRET_NAME.test(name);

/** Returns a function that hides the secrets in a text: these known ones, and what looks like one. */
export function scrubber(known: string[]): (text: string) => string {
  const secrets = known
    .filter(({ length }) => length >= LEAST_SECRET_LENGTH)
    .toSorted((a, b) => b.length - a.length);
  return (text) => {
    for (const secret of secrets) text = text.replaceAll(secret, MASK);
    for (const [shape, replacement] of SHAPES) text = text.replace(shape, replacement);
    return hideNamedValues(text);
  };
}

/** As in `--password x`, `TOKEN=x` and `"secret": "x"`. */
function hideNamedValues(text: string): string {
  let [shown, from] = ["", 0];
  for (const { 0: name, 1: dash, 2: separator = "", index } of text.matchAll(NAMED)) {
    if (index < from || !isSecretName(name) || !(dash || separator.trim())) continue;
    const start = (VALUE.lastIndex = index + name.length + separator.length);
    if (!VALUE.test(text)) continue;
    shown += text.slice(from, start) + MASK;
    from = VALUE.lastIndex;
  }
  return shown + text.slice(from);
}
