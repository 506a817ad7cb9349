import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { badOptionError } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import { readSmallFile } from "../system/small-file.ts";

/** The header for a URL: from the name and password in it, or else from ~/.netrc, where curl and pip look too. */
export function findAuthorizationHeader(url: URL): string | undefined {
  const urlCredentials = url.username || url.password ? [url.username, url.password].map(percentDecode) : null;
  const pair = urlCredentials ?? findNetrcLogin(url.hostname);
  return pair ? `Basic ${Buffer.from(pair.join(":")).toString("base64")}` : undefined;
}

function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A password may have a bare % in it.
  }
}

/** A `default` entry is never used: it would go to any host that a job names. */
function findNetrcLogin(host: string): [login: string, password: string] | null {
  const path = process.env.NETRC || join(homedir(), ".netrc");
  if (!existsSync(path)) return null;
  const bytes = readSmallFile(path, MiB);
  if (!bytes)
    throw badOptionError(`${path} is over the limit of 1 MiB.`, "Set NETRC to a file that has just the logins.");
  const text = new TextDecoder().decode(bytes);
  const bare = text.replace(/^[ \t]*#.*$/gm, "").replace(/^[ \t]*macdef\s[^]*?(\n\s*\n|$(?![^]))/gm, "\n");
  const tokens = [...bare.matchAll(/"((?:\\.|[^"\\])*)"|\S+/g)].map(
    ([word, quoted]) => quoted?.replace(/\\(.)/g, "$1") ?? word,
  );
  let found: Record<string, string> | null = null;
  for (let at = 0, word; (word = tokens[at++]) !== undefined;) {
    if (found && (word === "machine" || word === "default")) break;
    const value = word === "default" ? "" : (tokens[at++] ?? "");
    if (found) found[word] = value;
    else if (word === "machine" && value.toLowerCase() === host) found = {};
  }
  return found && [found.login ?? "", found.password ?? ""];
}
