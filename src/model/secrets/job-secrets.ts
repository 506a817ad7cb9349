// The values that are secret in one job. A message may repeat a secret in several spellings, such as plain or escaped.

import {
  findSecrets,
  findSecretsInCommand,
  isCredentialName,
  isSecretName,
  REDACTION_MASK,
  SECRET_REFERENCE_NAME,
  type SecretSpan,
} from "./detection.ts";
import type { JobSpec } from "../spec.ts";

/** A shorter value would match any text by chance, so it is hidden only where its name stands in front of it. */
export const MIN_SECRET_LENGTH = 4;

/** Names whose values identify a credential's owner, and are not secret. */
const CREDENTIAL_ID_NAME = /(?:key_id|s3a\.access\.key)$/i;
/** A value with none of these characters holds no name, option or URL. This test skips most of an environment. */
const SEPARATOR = /[\s=@?"']/;
/** Values that are no secret even under a secret's name: a switch, a small number, or the absolute path of a file. */
const HARMLESS_VALUE = /^(?:true|false|null|none|\d{1,5}|\/[\w./-]{1,500}\.[a-z]{2,5})$/i;
/** Under an ambiguous name such as `--key`, a value of this form is a column's name and not a secret. */
const IDENTIFIER = /^[a-z_.-]{1,15}$/i;

/**
 * Whether the value at this dotted path in a spec is secret. In a spec's own fields, `key` means a record's key, so
 * that word counts only in names that users chose.
 */
export function isSecretPath(path: string): boolean {
  const chosen = userChosenNameIn(path);
  return chosen === undefined
    ? /\.(authorization|token|secretAccessKey|sessionToken)$/.test(path)
    : isSecretName(chosen);
}

const userChosenNameIn = (path: string) => /(?:^|\.)(?:environment|parameters|properties)\.(.*)/s.exec(path)?.[1];

/** Every spelling of every secret in a spec, or in a part of one. */
export function collectJobSecrets(spec: Partial<JobSpec>): string[] {
  const secrets = new Set<string>();

  const add = (value: string, name: string | null) => {
    if (name !== null && isHarmless(name, value)) return;
    for (const part of secretSubstrings(value)) {
      if (part.length < MIN_SECRET_LENGTH || HARMLESS_VALUE.test(part) || REDACTION_MASK.includes(part)) continue;
      for (const variant of encodedVariants(part)) secrets.add(variant);
    }
  };

  const addSpans = (text: string, spans: SecretSpan[]) => {
    for (const { start, end, name } of spans) {
      const written = text.slice(start, end);
      const variable = /^"?\$\{?(\w+)\}?"?$/.exec(written)?.[1];
      const inherited = variable === undefined ? undefined : spec.environment?.[variable];
      if (typeof inherited === "string") add(inherited, name);
      // The user of `ssh://git@host` is no secret, though a token may stand in its place.
      else if (!(text.endsWith("://", start) && text[end] === "@" && IDENTIFIER.test(written))) {
        add(written, name);
        add(withoutShellSyntax(written), name);
      }
    }
  };

  const visit = (value: unknown, path: string) => {
    if (typeof value === "string") {
      if (isSecretPath(path)) add(value, userChosenNameIn(path) ?? null);
      if (SEPARATOR.test(value)) addSpans(value, findSecrets(value, "command"));
    } else if (Array.isArray(value) && path.endsWith(".command")) {
      const words = value as string[];
      findSecretsInCommand(words).forEach((spans, index) => addSpans(words[index]!, spans));
    } else if (typeof value === "object" && value !== null && !path.endsWith(".items")) {
      for (const [name, inner] of Object.entries(value)) visit(inner, `${path}.${name}`);
    }
  };

  visit(spec, "");
  return [...secrets];
}

function isHarmless(name: string, value: string): boolean {
  // The shell's PWD is a folder, and ODBC's is a password.
  if (/^(?:OLD)?PWD$/.test(name)) return value.startsWith("/");
  return (
    SECRET_REFERENCE_NAME.test(name) ||
    CREDENTIAL_ID_NAME.test(name) ||
    (!isCredentialName(name) && IDENTIFIER.test(value))
  );
}

/** A program may print the password of `USER:PASSWORD` alone, a header's token alone, or one line of a key. */
function secretSubstrings(value: string): string[] {
  const password = /^[^\s:]{0,200}:(?!\/\/)(\S+)$/.exec(value)?.[1];
  const token = /^(?:Bearer|Basic|token) (\S+)$/i.exec(value)?.[1];
  const lines = value.includes("\n") ? value.split(/\r?\n/).filter(({ length }) => length >= 16) : [];
  const basicCredentials = /^Basic ([\w+/]+=*)$/.exec(value)?.[1];
  const basicPassword = basicCredentials && /:(.+)/.exec(Buffer.from(basicCredentials, "base64").toString())?.[1];
  const inBraces = /^\{(.+)\}$/.exec(value)?.[1]?.replaceAll("}}", "}");
  return [value, value.trim(), inBraces ?? "", password ?? "", token ?? "", basicPassword ?? "", ...lines];
}

/** The value as it is, escaped for a JSON string, encoded for a URL, and decoded from a URL. */
function encodedVariants(value: string): string[] {
  const inForm = new URLSearchParams({ value }).toString().slice("value=".length);
  const decoded = new URLSearchParams(`value=${value.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("value")!;
  return [value, JSON.stringify(value).slice(1, -1), inForm, inForm.replaceAll("+", "%20"), decoded].filter(
    ({ length }) => length >= MIN_SECRET_LENGTH,
  );
}

/** The value that a shell makes of a word: the text up to the first operator, without its quotes and escapes. */
function withoutShellSyntax(word: string): string {
  return word.replace(
    /"((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)|[;&|<>),].*/gs,
    (_all, double?: string, single?: string, escaped?: string) =>
      double?.replace(/\\(["\\$`])/g, "$1") ?? single ?? escaped ?? "",
  );
}
