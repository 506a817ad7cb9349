import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { badOptionError } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import { readSmallFile } from "../system/small-file.ts";
import { percentDecode } from "./percent-decode.ts";

/**
 * Makes a URL's Authorization header from the name and password in the URL, or else from ~/.netrc, as curl and pip
 * do.
 */
export function findAuthorizationHeader(url: URL): string | undefined {
  const urlCredentials = url.username || url.password ? [url.username, url.password].map(percentDecode) : null;
  const pair = urlCredentials ?? findNetrcLogin(url.hostname);
  return pair ? `Basic ${Buffer.from(pair.join(":")).toString("base64")}` : undefined;
}

/** A `default` entry is never used, because its password would go to any host that a job names. */
function findNetrcLogin(host: string): [login: string, password: string] | null {
  const path = process.env.NETRC || join(homedir(), ".netrc");
  if (!existsSync(path)) return null;
  const bytes = readSmallFile(path, MiB);
  if (!bytes)
    throw badOptionError(`${path} is over the limit of 1 MiB.`, "Set NETRC to a file that has just the logins.");
  const entry = findMachineEntry(tokenizeNetrc(new TextDecoder().decode(bytes)), host);
  return entry && [entry.login ?? "", entry.password ?? ""];
}

/** Splits the file into words, without its comments and macro definitions. A quoted word may contain spaces. */
function tokenizeNetrc(text: string): string[] {
  const withoutComments = text.replace(/^[ \t]*#.*$/gm, "");
  const withoutMacros = withoutComments.replace(/^[ \t]*macdef\s[^]*?(\n\s*\n|$(?![^]))/gm, "\n");
  return [...withoutMacros.matchAll(/"((?:\\.|[^"\\])*)"|\S+/g)].map(
    ([word, quoted]) => quoted?.replace(/\\(.)/g, "$1") ?? word,
  );
}

/** Returns the fields of the host's first entry. Every keyword but `default` is followed by a value. */
function findMachineEntry(tokens: string[], host: string): Record<string, string> | null {
  let entry: Record<string, string> | null = null;
  let position = 0;
  while (position < tokens.length) {
    const keyword = tokens[position]!;
    if (entry && (keyword === "machine" || keyword === "default")) break;
    const value = tokens[position + 1] ?? "";
    position += keyword === "default" ? 1 : 2;
    if (entry) entry[keyword] = value;
    else if (keyword === "machine" && value.toLowerCase() === host) entry = {};
  }
  return entry;
}
